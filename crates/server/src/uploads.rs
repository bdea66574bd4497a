//! A limit on the long bodies that are in memory. It is for each token, so no fleet holds up another.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// So much of each body is not counted, so a plain result always gets through.
const FREE_BYTES: usize = 64 << 10;
const BYTES_A_TOKEN: usize = 64 << 20;

/// The bytes that each token's requests hold.
#[derive(Clone, Default)]
pub(crate) struct Uploads(Arc<Mutex<HashMap<String, usize>>>);

/// One request's share, until it is dropped.
pub(crate) struct Upload {
    all: Uploads,
    token: String,
    counted: usize,
}

impl Uploads {
    pub(crate) fn begin(&self, token: &str) -> Upload {
        Upload {
            all: self.clone(),
            token: token.into(),
            counted: 0,
        }
    }
}

impl Upload {
    /// Whether its body may reach `length`. If not, it gives up its share, so that others can finish.
    pub(crate) fn grow_to(&mut self, length: usize) -> bool {
        let wanted = length.saturating_sub(FREE_BYTES);
        if wanted == self.counted {
            return true;
        }
        let mut all = self.all.0.lock();
        let others = all.remove(&self.token).unwrap_or(0) - self.counted;
        let fits = others + wanted <= BYTES_A_TOKEN;
        self.counted = if fits { wanted } else { 0 };
        if others + self.counted > 0 {
            all.insert(self.token.clone(), others + self.counted);
        }
        fits
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.grow_to(0);
    }
}
