//! The worker's token, which no job may learn.
//!
//! It never comes from a file: jobs run as the worker's user, and could read whatever it can.

use std::env;

use tocsin_config::Diagnostic;

use crate::failure::{Failure, failed};

/// The token in `TOCSIN_TOKEN`. Afterwards only this process's memory has it.
///
/// The process must have no other thread yet.
pub(super) fn take() -> Result<String, Failure> {
    let variable = env::var_os("TOCSIN_TOKEN").filter(|it| !it.is_empty());
    erase_variable();
    tocsin_worker::hide_memory().map_err(failed)?;
    match variable {
        Some(token) => Ok(token.to_string_lossy().into()),
        None => Err(Diagnostic::error("the worker has no token")
            .with_help(
                "set TOCSIN_TOKEN to one from `tocsin token create NAME --role worker --label LABEL`",
            )
            .into()),
    }
}

#[expect(
    unsafe_code,
    reason = "a variable that is only removed is still shown by /proc/PID/environ and `ps e`"
)]
fn erase_variable() {
    // SAFETY: no other thread uses the environment. The value is a string that the process was
    // started with, which is writable, and only its own bytes are written.
    unsafe {
        let value = libc::getenv(c"TOCSIN_TOKEN".as_ptr());
        if !value.is_null() {
            value.write_bytes(0, libc::strlen(value));
        }
        env::remove_var("TOCSIN_TOKEN");
    }
}
