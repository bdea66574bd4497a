//! The authorities that `--ca-file` names.

use std::path::Path;

use reqwest::Certificate;
use tocsin_config::{Diagnostic, Source};

pub(super) fn read(path: &Path) -> Result<Vec<Certificate>, Diagnostic> {
    let certificates = Certificate::from_pem_bundle(Source::read(path)?.text.as_bytes());
    certificates.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        Diagnostic::error(format!("expected certificates in PEM in {}", path.display()))
            .with_help("--ca-file or TOCSIN_CA_FILE names the authority that signed the server's certificate")
    })
}
