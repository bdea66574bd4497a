//! Running a command as another user.
#![expect(
    unsafe_code,
    reason = "the standard library can neither look up a user nor set a child's groups"
)]

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use libc::{c_char, c_int, gid_t, uid_t};

/// Room for the texts of one user's entry.
const ENTRY_BYTES: usize = 64 * 1024;

/// The most groups that any system lets a process have.
const MOST_GROUPS: c_int = 65_536;

pub(crate) struct Account {
    name: OsString,
    home: OsString,
    uid: uid_t,
    gid: gid_t,
    groups: Vec<gid_t>,
}

impl Account {
    /// Asks the system's user directory, which may be on the network.
    pub(crate) fn find(user: &str) -> Result<Self, String> {
        match look_up(user) {
            Ok(Some(account)) => Ok(account),
            Ok(None) => Err(format!(
                "cannot run as `{user}`: this machine has no user of that name"
            )),
            Err(error) => Err(format!("cannot look up the user `{user}`: {error}")),
        }
    }

    /// Whether it is not the account that this process runs as.
    pub(crate) fn is_another(&self) -> bool {
        self.uid != rustix::process::geteuid().as_raw()
    }

    /// Its user, its group and its other groups.
    pub(crate) fn ids(&self) -> (uid_t, gid_t, &[gid_t]) {
        (self.uid, self.gid, &self.groups)
    }

    pub(crate) fn set_variables(&self, command: &mut Command) {
        command
            .env("HOME", &self.home)
            .env("USER", &self.name)
            .env("LOGNAME", &self.name);
        if self.is_another() {
            // As under cron: an account's own shell is often one that refuses to run anything.
            command.env("SHELL", "/bin/sh");
        }
    }

    /// Makes `command` change to this account as it starts.
    pub(crate) fn assume(&self, command: &mut Command) {
        let (uid, gid, groups) = (self.uid, self.gid, self.groups.clone());
        let change_user = move || {
            // SAFETY: the pointer and the length describe `groups`.
            let changed = unsafe {
                libc::setgroups(groups.len() as _, groups.as_ptr()) == 0
                    && libc::setgid(gid) == 0
                    && libc::setuid(uid) == 0
            };
            changed.then_some(()).ok_or_else(io::Error::last_os_error)
        };
        // SAFETY: the closure only makes system calls, and allocates nothing.
        unsafe { command.pre_exec(change_user) };
    }

    /// Gives the user a task's file, or a pipe, without which `echo > /dev/stderr` is refused.
    pub(crate) fn own(&self, pipe: impl AsFd) {
        // Only a server that cannot change user fails here, and the start says so.
        let _ = std::os::unix::fs::fchown(pipe, Some(self.uid), Some(self.gid));
    }
}

/// The home folder of `user`, if this machine has such a user.
pub fn home_of(user: &str) -> Option<PathBuf> {
    Some(Account::find(user).ok()?.home.into())
}

/// The name of the account that this process runs as. In a container it may have none.
pub fn own_user() -> Option<String> {
    let uid = rustix::process::geteuid().as_raw();
    // SAFETY: `read_entry` gives pointers to live values, and the length of the buffer.
    let account = read_entry(|entry, texts, length, found| unsafe {
        libc::getpwuid_r(uid, entry, texts, length, found)
    });
    account.ok()??.name.into_string().ok()
}

fn look_up(user: &str) -> io::Result<Option<Account>> {
    let name = CString::new(user)?;
    // SAFETY: `read_entry` gives pointers to live values, and the length of the buffer.
    read_entry(|entry, texts, length, found| unsafe {
        libc::getpwnam_r(name.as_ptr(), entry, texts, length, found)
    })
}

fn read_entry(
    get: impl FnOnce(*mut libc::passwd, *mut c_char, usize, *mut *mut libc::passwd) -> c_int,
) -> io::Result<Option<Account>> {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut texts: Vec<c_char> = vec![0; ENTRY_BYTES];
    let mut found = std::ptr::null_mut();
    let status = get(
        entry.as_mut_ptr(),
        texts.as_mut_ptr(),
        texts.len(),
        &mut found,
    );
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status));
    }
    // SAFETY: `found` is null, or points to `entry`, which has been filled in.
    let Some(entry) = (unsafe { found.as_ref() }) else {
        return Ok(None);
    };
    // SAFETY: the entry's texts are in `texts`, each ended by a NUL.
    let (name, home) = unsafe { (CStr::from_ptr(entry.pw_name), CStr::from_ptr(entry.pw_dir)) };
    Ok(Some(Account {
        name: OsStr::from_bytes(name.to_bytes()).into(),
        home: OsStr::from_bytes(home.to_bytes()).into(),
        uid: entry.pw_uid,
        gid: entry.pw_gid,
        groups: groups_of(name, entry.pw_gid)?,
    }))
}

fn groups_of(name: &CStr, primary: gid_t) -> io::Result<Vec<gid_t>> {
    let mut groups: Vec<gid_t> = vec![0; MOST_GROUPS as usize];
    let mut count = MOST_GROUPS;
    // SAFETY: `groups` has room for `count` numbers, whose sign differs between systems.
    let status = unsafe {
        libc::getgrouplist(
            name.as_ptr(),
            primary as _,
            groups.as_mut_ptr().cast(),
            &mut count,
        )
    };
    if status < 0 {
        return Err(io::Error::other("it is in too many groups"));
    }
    groups.truncate(count as usize);
    Ok(groups)
}
