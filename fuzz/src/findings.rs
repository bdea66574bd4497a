//! Keeps the shortest input for each place that panics, so that one fault hides no other.

use std::cell::RefCell;
use std::panic::{self, UnwindSafe};
use std::path::PathBuf;
use std::sync::Once;
use std::{env, fs};

use libfuzzer_sys::Corpus;

thread_local! {
    /// The place and the message of the latest panic.
    static PANIC: RefCell<(String, String)> = RefCell::default();
}

/// Runs `check`. If it panics, `bytes` and the message go into the folder `FUZZ_FINDINGS`.
pub fn record(bytes: &[u8], check: impl FnOnce() + UnwindSafe) -> Corpus {
    // libfuzzer-sys's own hook aborts.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string);
            PANIC.set((place.unwrap_or_default(), panic.to_string()));
        }));
    });
    if panic::catch_unwind(check).is_ok() {
        return Corpus::Keep;
    }
    let (place, message) = PANIC.take();
    if let Err(error) = save(&place, &message, bytes) {
        eprintln!("{message}\ncannot save this finding: {error}");
        std::process::abort();
    }
    Corpus::Reject
}

fn save(place: &str, message: &str, bytes: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
    let within_crate = place.rsplit_once("src/").map_or(place, |(_, rest)| rest);
    let name = within_crate.replace(['/', ':', '.'], "-");
    let path = PathBuf::from(env::var("FUZZ_FINDINGS")?).join(name);
    if !fs::read(&path).is_ok_and(|kept| kept.len() <= bytes.len()) {
        fs::write(&path, bytes)?;
        fs::write(path.with_extension("txt"), format!("{message}\n"))?;
    }
    Ok(())
}
