//! `--param NAME=VALUE`.

use clap::Args;
use tocsin_config::Diagnostic;
use tocsin_engine::{Param, Params};

#[derive(Args)]
pub(super) struct ParamArgs {
    /// A value for one of the job's parameters, which a command finds in TOCSIN_PARAM_NAME. Repeat for each
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        (text.split_once('=')).ok_or("expected NAME=VALUE, such as `region=north`")?;
    Ok((name.into(), value.into()))
}

impl ParamArgs {
    /// They go as text, since only the server knows their types.
    pub(super) fn values(self) -> Result<Params, Diagnostic> {
        let mut values = Params::new();
        for (name, value) in self.pairs {
            if values.insert(name.clone(), value.into()).is_some() {
                return Err(Diagnostic::error(format!(
                    "`--param {name}` is given twice"
                )));
            }
        }
        Ok(values)
    }
}

/// A run's values on one line.
pub(super) fn listed(params: &Params) -> String {
    let pairs = params.iter();
    let pairs = pairs.map(|(name, value)| format!("{name}={}", Param::text(value)));
    Vec::from_iter(pairs).join(", ")
}
