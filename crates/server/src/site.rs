//! What every request works with: the service, and the server's address and state.

use std::sync::Arc;

use tocsin_runtime::service::Service;
use tokio::sync::watch;

use crate::PublicUrl;
use crate::uploads::Uploads;

pub(crate) struct Site {
    pub(crate) service: Arc<Service>,
    pub(crate) public_url: Option<PublicUrl>,
    pub(crate) uploads: Uploads,
    pub(crate) has_tls: bool,
    pub(crate) closing: watch::Receiver<bool>,
}

impl Site {
    pub(crate) fn public_url(&self) -> Option<&PublicUrl> {
        self.public_url.as_ref()
    }

    /// The path before every route, as users see it.
    pub(crate) fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", PublicUrl::prefix)
    }

    /// Whether browsers reach it over HTTPS.
    pub(crate) fn is_https(&self) -> bool {
        self.public_url().map_or(self.has_tls, PublicUrl::is_https)
    }

    pub(crate) fn is_closing(&self) -> bool {
        *self.closing.borrow()
    }
}
