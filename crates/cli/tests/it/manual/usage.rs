//! Checks of command lines that run nothing.

use std::collections::HashMap;

use crate::support::tocsin;

/// The arguments of each call of `tocsin` in a shell line.
pub(super) fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.replace("\\\n", " ").replace("; ", " ; ")).unwrap_or_default();
    let ends_command =
        |word: &String| ["|", "||", "&&", "&", ";", ">", ">>", "<"].contains(&&**word);
    let arguments = |command: &[String]| {
        let start = command.iter().position(|word| word == "tocsin")?;
        let launchers = ["if", "then", "else", "env", "nohup", "sudo", "xargs"];
        let first = &*command[0];
        (start == 0 || first.contains('=') || launchers.contains(&first))
            .then(|| command[start + 1..].to_vec())
    };
    words.split(ends_command).filter_map(arguments).collect()
}

/// The parser reads up to `--help`, so it finds wrong flags and values, though not missing ones.
pub(super) fn assert_parses(line: &str, place: &str) {
    for call in calls(line) {
        let ours = call.iter().map(String::as_str).take_while(|it| *it != "--");
        let done = tocsin(&ours.chain(["--help"]).collect::<Vec<_>>());
        assert_eq!(done.status, Some(0), "{place}: {line}\n{}", done.stderr);
    }
}

/// The names under "Commands:" in a help text.
pub(super) fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    list.take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
}

/// The help of each command that has been asked about, or `None` if there is no such command.
#[derive(Default)]
pub(super) struct Usage(HashMap<Vec<String>, Option<String>>);

impl Usage {
    /// The subcommand or the flags that do not exist, if `text` is a synopsis of a `tocsin` command.
    pub(super) fn unknown_words<'a>(&mut self, text: &'a str) -> Vec<&'a str> {
        let Some(rest) = text.strip_prefix("tocsin ") else {
            return Vec::new();
        };
        let words = rest.split([' ', '[', ']']).take_while(|word| *word != "--");
        let (mut path, mut unknown) = (Vec::new(), Vec::new());
        for word in words {
            let help = self.help(&path).unwrap_or_default();
            if word.starts_with("--") && !help.split_whitespace().any(|it| it == word) {
                unknown.push(word);
            } else if word.starts_with(char::is_lowercase) && subcommands(&help).count() > 0 {
                path.push(word);
                if self.help(&path).is_none() {
                    return vec![word];
                }
            }
        }
        unknown
    }

    fn help(&mut self, path: &[&str]) -> Option<String> {
        let ask = || {
            let done = tocsin(&[path, &["--help"]].concat());
            (done.status == Some(0)).then_some(done.stdout)
        };
        let key = path.iter().map(ToString::to_string).collect();
        self.0.entry(key).or_insert_with(ask).clone()
    }
}
