//! Reading `env_file`.

use std::fs;

use tempfile::TempDir;
use tocsin_actions::secrets::Secrets;

/// The variables as `NAME=value`, or the error without the folder's name.
fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let folder = TempDir::new().expect("a folder");
    let path = folder.path().join("env");
    fs::write(&path, bytes).expect("the file is written");
    let secrets = Secrets::load(Some(&path)).map_err(|error| {
        error
            .to_string()
            .replace(&format!("{}/", folder.path().display()), "")
    })?;
    let variables = secrets.file_variables().iter();
    Ok(variables
        .map(|(name, value)| format!("{name}={value}"))
        .collect())
}

#[test]
fn every_form_of_line_is_read_however_the_file_was_saved() {
    let text = r#"# a comment = not a variable

A=first
export B = two words  # a comment
C=a#b=c
D='single $A \n # "x"'
E="one\ntwo \"q\" \\ \$ \d" # a comment
F="line 1
line 2"
G=
H= # nothing
A=é ${B}"#;
    let expected = [
        "A=é ${B}",
        "B=two words",
        "C=a#b=c",
        r#"D=single $A \n # "x""#,
        "E=one\ntwo \"q\" \\ $ \\d",
        "F=line 1\nline 2",
        "G=",
        "H=",
    ];
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(read(saved).unwrap(), expected);
    }
}

#[test]
fn a_fault_is_located_and_shows_nothing_of_the_line() {
    let cases: [(&[u8], &str); 7] = [
        (b"A=1\nhunter2\nB=2", "env:2: expected `NAME=value`"),
        (b"\n\nhunter2+/==", "env:3: expected a name before `=`"),
        (b"=hunter2", "env:1: expected a name before `=`"),
        (
            b"A='1\n2'\nB=\"hunter2\n\n",
            "env:3: the value's quote is never closed",
        ),
        (b"A='hunter2'hunter2", "env:1: expected the end of the line"),
        (
            b"A=1\r\nB=hunter2\xe9",
            "env:2: found bytes that are not text",
        ),
        (b"A\0=\0", "env:1: found bytes that are not text"),
    ];
    for (bytes, start) in cases {
        let error = read(bytes).unwrap_err();
        assert!(
            error.starts_with(start) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_file_that_is_missing_huge_or_no_file_is_refused() {
    assert!(
        read("#".repeat((1 << 20) + 1))
            .unwrap_err()
            .contains("limit of 1 MiB")
    );
    let folder = TempDir::new().unwrap();
    for (name, cause) in [("absent", "No such file"), ("", "not a regular file")] {
        let error = Secrets::load(Some(&folder.path().join(name)))
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.starts_with("cannot read the env_file") && error.contains(cause),
            "{error}"
        );
    }
}
