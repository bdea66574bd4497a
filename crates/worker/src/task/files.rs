//! The private folder through which a command gets its inputs and gives its output.

use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rustix::fs::{Mode, OFlags, openat};
use rustix::io::Errno;
use serde_json::Value;
use tocsin_engine::{Task, Workflow};

use super::Member;
use super::folder::{Folder, INPUTS};
use super::inputs::{Seal, Spare, write_own, write_shared};
use crate::account::Account;

const OUTPUT: &str = "output.json";
const WHAT: &str = "the file named by TOCSIN_OUTPUT";

/// Linux starts no program with a variable of 128 KiB, and the name counts too.
const VARIABLE_BYTES: usize = 127 << 10;

/// The folder goes when this is dropped.
pub(crate) struct TaskFiles {
    folder: Arc<Folder>,
    is_another_users: bool,
    /// Why it must not read its inputs, if they lack an output.
    lack: Option<String>,
}

/// A task's file of inputs, which another task can have after it.
pub(crate) struct Loan {
    member: Member,
    folder: Arc<Folder>,
    seal: Option<Seal>,
}

impl Loan {
    /// Passes the file on, unless it was touched or a process of the attempt `is_left`. This blocks.
    pub(crate) fn end(self, is_left: bool) {
        let seal = self.seal.filter(|_| !is_left);
        self.member
            .give_back(seal.and_then(|seal| Spare::recover(&self.folder, seal)));
    }
}

impl TaskFiles {
    /// Writes the inputs, and tells `command` of its task. This blocks.
    pub(crate) fn new(
        task: &Task,
        account: Option<&Account>,
        member: Option<Member>,
        command: &mut Command,
    ) -> Result<(Self, Option<Loan>), String> {
        let lack =
            (task.not_kept.first()).map(|step| format!("the output of step `{step}` was not kept"));
        let (files, loan) = Self::create(task, lack, account, member).map_err(|error| {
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
        Ok((files, loan))
    }

    fn create(
        task: &Task,
        lack: Option<String>,
        account: Option<&Account>,
        mut member: Option<Member>,
    ) -> io::Result<(Self, Option<Loan>)> {
        let spare = member.as_mut().and_then(Member::take).and_then(Spare::open);
        let (folder, mut file, shared) = match spare {
            Some(spare) => spare,
            None => {
                let folder = Folder::new()?;
                let file = folder.create_inputs()?;
                let shared = if lack.is_some() {
                    0
                } else {
                    write_shared(&file, task)?
                };
                (folder, file, shared)
            }
        };
        if let Some(lack) = &lack {
            // What the program takes from the file cannot be known, so it gets nothing that parses.
            writeln!(file, "There are no inputs: {lack}.")?;
            // A read then shows in the access time, even under `relatime`.
            file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
        } else {
            write_own(&file, task, shared)?;
        }
        if let Some(account) = account {
            account.own(&file);
            account.own(&folder.handle);
        }
        let folder = Arc::new(folder);
        let loan = member.map(|member| Loan {
            member,
            folder: folder.clone(),
            seal: Seal::new(&file, shared).ok(),
        });
        let files = Self {
            is_another_users: folder.handle.metadata()?.uid()
                != rustix::process::geteuid().as_raw(),
            folder,
            lack,
        };
        Ok((files, loan))
    }

    /// What the command has written. This blocks.
    pub(crate) fn output(self) -> Result<Value, super::NoOutput> {
        // A shell script goes on after a command of its own has failed on the file.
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
        let file = match openat(&self.folder.handle, OUTPUT, flags, Mode::empty()) {
            Err(Errno::NOENT) => return Ok(Vec::new()),
            Err(Errno::LOOP) => return Err(irregular()),
            opened => File::from(opened?),
        };
        let (found, owner) = (file.metadata()?, self.folder.handle.metadata()?.uid());
        if !found.is_file() || (self.is_another_users && found.uid() != owner) {
            return Err(irregular());
        }
        let mut bytes = Vec::new();
        let most = Workflow::MAX_OUTPUT_BYTES as u64 + 1;
        file.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
