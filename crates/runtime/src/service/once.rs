//! Idempotency keys: making a change once, however often it is asked for.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tocsin_store::Receipt;

use crate::Pass;
use crate::handle::Scope;
use crate::service::{Result, Service, ServiceError};

/// The answer to a change that may have come with an idempotency key.
pub struct Once<T> {
    /// The first request's.
    pub answer: T,
    /// The answer was made for an earlier request with the same key.
    pub is_repeat: bool,
}

/// Does `work`, unless `key` has been used in `scope`. The key is stored in the same transaction.
///
/// If the key came with another `request`, `refusal` says so, given the answer to that one.
pub(super) async fn once<T: Serialize + DeserializeOwned + Send + 'static>(
    service: &Service,
    touches: Scope,
    scope: String,
    key: Option<String>,
    mut request: Value,
    refusal: fn(&T) -> String,
    work: impl FnOnce(&mut Pass<'_, '_>) -> Result<T> + Send + 'static,
) -> Result<Once<T>> {
    request.sort_all_objects();
    let fingerprint = hex::encode(Sha256::digest(request.to_string()));
    let change = move |pass: &mut Pass<'_, '_>| {
        let now = pass.trusted_now();
        if let Some(key) = &key
            && let Some(receipt) = pass.db().receipt(&scope, key, now)?
        {
            let answer = tocsin_engine::read_json(&receipt.answer)?;
            if receipt.fingerprint != fingerprint {
                return Err(ServiceError::invalid("", refusal(&answer)));
            }
            return Ok(Once {
                answer,
                is_repeat: true,
            });
        }
        let answer = work(pass)?;
        if let Some(key) = &key {
            let answer = serde_json::to_string(&answer)?;
            let receipt = Receipt {
                fingerprint,
                answer,
            };
            pass.db().keep_receipt(&scope, key, &receipt, now)?;
            pass.has_new_receipts = true;
        }
        Ok(Once {
            answer,
            is_repeat: false,
        })
    };
    service.change_job(touches, change).await
}
