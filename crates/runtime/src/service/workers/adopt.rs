//! Letting a token speak for a worker that has died with another.

use tocsin_api::workers::{Adoption, WorkerId};

use super::key_of;
use crate::service::{Caller, Result, Service};
use crate::workers::Rejection;

/// A wrong key and too narrow a token are answered like an unknown id, so nothing is learnt of other workers.
pub(in crate::service) async fn adopt(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    adoption: Adoption,
) -> Result<()> {
    let (key, grant) = (key_of(caller, id)?, caller.grant().clone());
    service
        .change(move |pass| {
            let (token, id) = &*key.0;
            match pass.db().adopt_worker(token, &grant, id, &adoption.key)? {
                true => Ok(()),
                false => Err(Rejection::Unknown.into()),
            }
        })
        .await
}
