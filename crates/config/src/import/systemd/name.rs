//! Units' names, and the `%` specifiers that stand for their parts.

use std::fmt;
use std::path::Path;

/// `backup.timer`, the template `backup@.timer`, or its instance `backup@home.timer`.
#[derive(Clone)]
pub(super) struct UnitName {
    full: String,
    /// For a unit in `HOME/.config/systemd/user`.
    home: Option<String>,
}

impl UnitName {
    pub(super) fn new(full: String) -> Self {
        Self { full, home: None }
    }

    pub(super) fn of(path: &Path) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_default();
        let absolute = absolute.to_string_lossy();
        let home = absolute.split_once("/.config/systemd/user/");
        Self {
            full: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            home: home.map(|(home, _)| home.into()),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.full
    }

    pub(super) fn stem(&self) -> &str {
        self.full
            .rsplit_once('.')
            .map_or(&self.full, |(stem, _)| stem)
    }

    fn prefix(&self) -> &str {
        self.stem()
            .split_once('@')
            .map_or(self.stem(), |(prefix, _)| prefix)
    }

    fn instance(&self) -> Option<&str> {
        self.stem().split_once('@').map(|(_, instance)| instance)
    }

    pub(super) fn is_template(&self) -> bool {
        self.instance() == Some("")
    }

    pub(super) fn template(&self) -> Option<Self> {
        self.instance().map(|_| self.with_instance(""))
    }

    pub(super) fn with_instance(&self, instance: &str) -> Self {
        let suffix = &self.full[self.stem().len()..];
        Self {
            full: format!("{}@{instance}{suffix}", self.prefix()),
            home: self.home.clone(),
        }
    }

    /// This name as `timer` means it: a template takes the timer's instance.
    pub(super) fn within(mut self, timer: &Self) -> Self {
        self.home.clone_from(&timer.home);
        match timer.instance() {
            Some(instance) if self.is_template() => self.with_instance(instance),
            _ => self,
        }
    }

    /// Replaces the specifiers. Those without a known value stay, and the first is returned.
    pub(super) fn expand(&self, text: &str) -> (String, Option<char>) {
        let (mut expanded, mut unknown) = (String::new(), None);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            let is_specifier = |next: &char| *next == '%' || next.is_ascii_alphanumeric();
            match characters.next_if(|next| character == '%' && is_specifier(next)) {
                None => expanded.push(character),
                Some(letter) => {
                    expanded += &self.specifier(letter).unwrap_or_else(|| {
                        unknown.get_or_insert(letter);
                        format!("%{letter}")
                    })
                }
            }
        }
        (expanded, unknown)
    }

    fn specifier(&self, letter: char) -> Option<String> {
        let instance = self.instance().unwrap_or_default();
        let last_part = self.prefix().rsplit('-').next()?;
        Some(match (letter, &self.home) {
            ('i' | 'I' | 'f' | 'n' | 'N', _) if self.is_template() => return None,
            ('%', _) => "%".into(),
            ('n', _) => self.full.clone(),
            ('N', _) => self.stem().into(),
            ('p', _) => self.prefix().into(),
            ('P', _) => unescape(self.prefix()),
            ('i', _) => instance.into(),
            ('I', _) => unescape(instance),
            ('j', _) => last_part.into(),
            ('J', _) => unescape(last_part),
            ('f', _) => {
                let path = unescape(self.instance().unwrap_or(self.prefix()));
                format!("/{}", path.trim_start_matches('/'))
            }
            ('T', _) => "/tmp".into(),
            ('V', _) => "/var/tmp".into(),
            ('h', Some(home)) => home.clone(),
            ('E', None) => "/etc".into(),
            ('C', None) => "/var/cache".into(),
            ('L', None) => "/var/log".into(),
            ('S', None) => "/var/lib".into(),
            ('t', None) => "/run".into(),
            _ => return None,
        })
    }
}

impl fmt::Display for UnitName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.full)
    }
}

/// In a name, `-` stands for `/` and `\x2d` for `-`.
fn unescape(part: &str) -> String {
    let path = part.replace('-', "/");
    super::values::unescape(&path).unwrap_or(path)
}
