//! The worker's token, which no job may learn.

use std::env;
use std::path::Path;

use tocsin_config::{Diagnostic, Source};

use crate::failure::{Failure, failed};

pub(super) const FILE_VARIABLE: &str = "TOCSIN_TOKEN_FILE";

/// The token in `file`, or else in `TOCSIN_TOKEN`. Afterwards only this process's memory has it.
///
/// The process must have no other thread yet.
pub(super) fn take(file: Option<&Path>) -> Result<String, Failure> {
    let variable = env::var_os("TOCSIN_TOKEN").filter(|it| !it.is_empty());
    erase_variables();
    tocsin_worker::hide_memory().map_err(failed)?;
    match (file, variable) {
        (Some(file), _) => Ok(Source::read(file)?.text.trim().into()),
        (None, Some(token)) => Ok(token.to_string_lossy().into()),
        (None, None) => Err(Diagnostic::error("the worker has no token")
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
fn erase_variables() {
    // SAFETY: no other thread uses the environment. The value is a string that the process was
    // started with, which is writable, and only its own bytes are written.
    unsafe {
        let value = libc::getenv(c"TOCSIN_TOKEN".as_ptr());
        if !value.is_null() {
            value.write_bytes(0, libc::strlen(value));
        }
        env::remove_var("TOCSIN_TOKEN");
        env::remove_var(FILE_VARIABLE);
    }
}
