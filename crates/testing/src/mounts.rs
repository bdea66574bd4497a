//! A real mount that hangs.

/// Mounts FUSE on `hung`. Nobody reads the device, so every use of the folder waits.
///
/// With `default_permissions` they wait for the daemon, where KILL ends them, and not for each other.
const MOUNT: &str = r#"mkdir -p hung && exec 9<>/dev/fuse &&
mount -cin -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,default_permissions hung "$PWD/hung" && exec "$@""#;

/// The words to put before a command, so that for it alone the folder `hung` hangs.
pub fn with_hung_mount() -> [&'static str; 6] {
    let is_root = rustix::process::geteuid().is_root();
    let namespaces = if is_root { "-m" } else { "-rm" };
    ["unshare", namespaces, "sh", "-c", MOUNT, "sh"]
}
