//! The private folder through which a command gets its inputs and gives its output.

use std::ffi::OsStr;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use serde_json::Value;
use tempfile::TempDir;
use tocsin_engine::{Task, Workflow};

use super::inputs::InputsFile;
use crate::account::Account;

const PREFIX: &str = "tocsin-task-";
const INPUTS: &str = "inputs.json";
const OUTPUT: &str = "output.json";
const WHAT: &str = "the file named by TOCSIN_OUTPUT";

/// Linux starts no program with a variable of 128 KiB, and the name counts too.
const VARIABLE_BYTES: usize = 127 << 10;

/// The folder goes when this is dropped.
pub(crate) struct TaskFiles {
    folder: TempDir,
    /// The folder, locked for as long as this process has a use for it.
    handle: File,
    inputs: InputsFile,
    is_another_users: bool,
    /// Why it must not read its inputs, if they lack an output.
    lack: Option<String>,
}

impl TaskFiles {
    /// Writes the inputs, and tells `command` of its task. This blocks.
    pub(crate) fn new(
        task: &Arc<Task>,
        account: Option<&Account>,
        command: &mut Command,
    ) -> Result<Self, String> {
        let lack =
            (task.not_kept.first()).map(|step| format!("the output of step `{step}` was not kept"));
        let files = Self::create(task, lack, account).map_err(|error| {
            let temp = std::env::temp_dir();
            format!("cannot write its inputs in `{}`: {error}", temp.display())
        })?;
        command
            .env("TOCSIN_STEP", task.step.as_str())
            .env("TOCSIN_INPUTS", files.folder.path().join(INPUTS))
            .env("TOCSIN_OUTPUT", files.folder.path().join(OUTPUT));
        if let (Some((_, index)), Some(item)) = (&task.item, task.item_value()) {
            command.env("TOCSIN_ITEM_INDEX", index.to_string());
            match item.to_string() {
                json if json.len() <= VARIABLE_BYTES => command.env("TOCSIN_ITEM", json),
                _ => command.env_remove("TOCSIN_ITEM"),
            };
        }
        let size = |value: Option<&OsStr>| value.map_or(0, OsStr::len);
        if let Some((name, value)) = command.get_envs().find(|it| size(it.1) > VARIABLE_BYTES) {
            return Err(format!(
                "the variable `{}` would have {} bytes; expected at most 127 KiB, so read large data from the file named by TOCSIN_INPUTS",
                name.display(),
                size(value)
            ));
        }
        Ok(files)
    }

    fn create(
        task: &Arc<Task>,
        lack: Option<String>,
        account: Option<&Account>,
    ) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let handle = open_folder(folder.path())?;
        handle.lock()?;
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(folder.path().join(INPUTS))?;
        let inputs = if let Some(lack) = &lack {
            // What the program takes from the file cannot be known, so it gets nothing that parses.
            writeln!(file, "There are no inputs: {lack}.")?;
            // A read then shows in the access time, even under `relatime`.
            file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
            InputsFile::default()
        } else {
            InputsFile::fill(&file, task)?
        };
        if let Some(account) = account {
            account.own(&file);
            account.own(&handle);
        }
        Ok(Self {
            folder,
            is_another_users: handle.metadata()?.uid() != rustix::process::geteuid().as_raw(),
            handle,
            inputs,
            lack,
        })
    }

    /// What the command has written. This blocks.
    pub(crate) fn output(self) -> Result<Value, super::NoOutput> {
        // A shell script goes on after a command of its own has failed on the file.
        if let Some(error) = self.inputs.failure() {
            return Err(format!("cannot write the file named by TOCSIN_INPUTS: {error}").into());
        }
        if let Some(lack) = &self.lack
            && fs::symlink_metadata(self.folder.path().join(INPUTS)).is_ok_and(|it| it.atime() != 0)
        {
            return Err(format!("it read the file named by TOCSIN_INPUTS, but {lack}").into());
        }
        let bytes = self
            .read()
            .map_err(|error| format!("cannot read {WHAT}: {error}"))?;
        super::check_size(WHAT, bytes.len())?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(format!("{WHAT} is not UTF-8").into());
        }
        let value = super::parse(&text).map_err(|error| {
            format!("{WHAT} is not JSON: {error}; it takes one value, with any text in quotes")
        })?;
        super::check_numbers(WHAT, &text)?;
        Ok(value)
    }

    /// Follows no link, since the server may be allowed to read more than the command is.
    fn read(&self) -> io::Result<Vec<u8>> {
        let irregular = || io::Error::other("expected a regular file of the command's own");
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = match openat(&self.handle, OUTPUT, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(Vec::new()),
            Err(Errno::LOOP) => return Err(irregular()),
            opened => File::from(opened?),
        };
        let (found, owner) = (file.metadata()?, self.handle.metadata()?.uid());
        if !found.is_file() || (self.is_another_users && found.uid() != owner) {
            return Err(irregular());
        }
        let mut bytes = Vec::new();
        let most = Workflow::MAX_OUTPUT_BYTES as u64 + 1;
        file.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn open_folder(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Removes the folders of servers that died. One without inputs may be about to be locked.
pub(crate) fn remove_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.path().join(INPUTS).exists()
            && open_folder(&entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            // Another user's cannot be removed, and is theirs to deal with.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
