//! Where a user's database and token are kept.

use std::env;
use std::path::PathBuf;

use tocsin_config::Diagnostic;

/// `$XDG_STATE_HOME/tocsin`, or else `~/.local/state/tocsin`.
pub(crate) fn folder() -> Result<PathBuf, Diagnostic> {
    let stated = env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = stated.or_else(|| Some(env::home_dir()?.join(".local/state")));
    base.map(|base| base.join("tocsin")).ok_or_else(|| {
        Diagnostic::error("there is no home folder to keep state in")
            .with_help("set XDG_STATE_HOME")
    })
}

/// The administrator's token that the first start of a server makes.
pub(crate) fn token_file() -> Result<PathBuf, Diagnostic> {
    Ok(folder()?.join("token"))
}
