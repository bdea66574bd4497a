//! What a job does, and all that the engine knows about each kind of action.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::workflow::reads::script_reads;
use crate::{Background, ExitCodes, Heartbeat, Job, Limits, OsText, Runners, StepName, Workflow};

/// What each attempt of a job does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Starts a process.
    Command(Command),
    /// Sends a request.
    Http(Http),
    /// Runs a script.
    #[serde(rename = "javascript")]
    JavaScript(JavaScript),
    /// Nothing here: the work runs elsewhere, and reports in.
    Heartbeat(Heartbeat),
    /// Carries out steps, each with an action of its own.
    Workflow(Workflow),
    /// Calls the function of this name, which a program that embeds Tocsin has registered.
    Handler(String),
    /// Succeeds at once.
    Noop,
}

impl Action {
    /// A process that has the handler `NAME` has this label, followed by `NAME`.
    pub const HANDLER_LABEL: &str = "handler:";

    /// What to call its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Command(_) => "command",
            Self::Http(_) => "HTTP",
            Self::JavaScript(_) => "JavaScript",
            Self::Heartbeat(_) => "heartbeat",
            Self::Workflow(_) => "workflow",
            Self::Handler(_) => "handler",
            Self::Noop => "does nothing",
        }
    }

    /// Whether a workflow's step may have it.
    pub(crate) fn fits_a_step(&self) -> bool {
        !matches!(self, Self::Heartbeat(_) | Self::Workflow(_))
    }

    /// Its texts in which `${…}` is expanded.
    pub(crate) fn templates(&self) -> Vec<&str> {
        match self {
            Self::Command(Command { env, .. }) | Self::JavaScript(JavaScript { env, .. }) => {
                env.values().map(String::as_str).collect()
            }
            Self::Http(http) => {
                let texts = http.headers.values().chain([&http.url]);
                let mut texts = texts.map(String::as_str).collect();
                http.body.iter().for_each(|it| add_strings(it, &mut texts));
                texts
            }
            Self::Heartbeat(_) | Self::Workflow(_) | Self::Handler(_) | Self::Noop => Vec::new(),
        }
    }

    /// Whether the code in its definition takes the output of the step `source`.
    pub(crate) fn code_reads(&self, source: &StepName) -> bool {
        match self {
            Self::Command(command) => {
                let args = command.program.args.iter().map(ToString::to_string);
                (args.chain(command.stdin.clone())).any(|text| text.contains("TOCSIN_INPUTS"))
            }
            Self::JavaScript(script) => {
                matches!(&script.code, Code::Source(text) if script_reads(text, source))
            }
            _ => false,
        }
    }

    /// Adds the labels that a process needs to carry it out.
    pub(crate) fn add_labels(&self, labels: &mut Cow<'_, BTreeSet<String>>) {
        match self {
            Self::Handler(name) => {
                _ = labels
                    .to_mut()
                    .insert(Self::HANDLER_LABEL.to_owned() + name)
            }
            Self::Workflow(workflow) => {
                for label in &workflow.graph().labels {
                    labels.to_mut().insert(label.clone());
                }
            }
            _ => {}
        }
    }
}

impl Runners {
    /// Those that `action` needs, in any of its steps.
    pub fn of(action: &Action) -> Self {
        match action {
            Action::Command(_) => Self::COMMANDS,
            Action::Http(_) => Self::HTTP,
            Action::JavaScript(_) => Self::JAVASCRIPT,
            Action::Workflow(workflow) => workflow.graph().runners,
            Action::Heartbeat(_) | Action::Handler(_) | Action::Noop => Self::NONE,
        }
    }
}

fn add_strings<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|it| add_strings(it, texts)),
        Value::Object(table) => table.values().for_each(|it| add_strings(it, texts)),
        _ => {}
    }
}

impl Job {
    /// The labels that a process needs to run it: its `nodes`, and one for each of its handlers.
    pub fn labels(&self) -> Cow<'_, BTreeSet<String>> {
        let mut labels = Cow::Borrowed(&self.nodes);
        self.action.add_labels(&mut labels);
        labels
    }

    /// Set if the job runs elsewhere.
    pub fn heartbeat(&self) -> Option<Heartbeat> {
        match self.action {
            Action::Heartbeat(heartbeat) => Some(heartbeat),
            _ => None,
        }
    }

    /// Its steps, if it has any.
    pub fn workflow(&self) -> Option<&Workflow> {
        match &self.action {
            Action::Workflow(workflow) => Some(workflow),
            _ => None,
        }
    }
}

/// A process to start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Command {
    /// What to execute.
    pub program: Program,
    /// The working folder; Tocsin's own if unset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<OsText>,
    /// Variables to add. Values hold `${NAME}` as written, so no secret is stored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Text for standard input, which is otherwise empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// The account to run as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// What it inherits from the server. If unset, everything, unless it runs as another user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherit_env: Option<Inherit>,
    /// What becomes of the processes that outlive it.
    #[serde(default, skip_serializing_if = "Background::is_default")]
    pub background: Background,
    /// What its exit status means. If unset, 0 is a success and any other a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_codes: Option<Box<ExitCodes>>,
    /// The most that an attempt may use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Box<Limits>>,
    /// Its nice value, from -20 to 19. If unset, the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nice: Option<i8>,
    /// The permissions that its new files do not get. If unset, the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub umask: Option<u16>,
}

/// Which of the server's variables a command or script inherits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inherit {
    /// All but the server's and the notifiers' own.
    All,
    /// These, and the few that every program expects.
    Only(BTreeSet<String>),
}

impl Command {
    /// Runs `program` in Tocsin's own folder, environment and account.
    pub fn new(program: Program) -> Self {
        Self {
            program,
            cwd: None,
            env: BTreeMap::new(),
            stdin: None,
            user: None,
            inherit_env: None,
            background: Background::default(),
            exit_codes: None,
            limits: None,
            nice: None,
            umask: None,
        }
    }
}

/// A program and its arguments. A shell line is `sh` with the arguments `-c` and the line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// A path, or a name to look for in `PATH`.
    pub name: OsText,
    /// Passed as they are.
    pub args: Vec<OsText>,
}

impl Program {
    /// The first word is the program; `None` if there is none.
    pub fn from_words(words: impl IntoIterator<Item = impl Into<OsText>>) -> Option<Self> {
        let mut words = words.into_iter().map(Into::into);
        Some(Self {
            name: words.next()?,
            args: words.collect(),
        })
    }

    /// Hands `line` to `shell`.
    pub fn shell(shell: impl Into<OsText>, line: &str) -> Self {
        Self {
            name: shell.into(),
            args: vec!["-c".into(), line.into()],
        }
    }
}

/// An HTTP request. Its texts hold `${NAME}` as written, so no secret is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Http {
    /// Where it goes.
    pub url: String,
    /// Such as `GET`.
    pub method: String,
    /// Headers to add.
    pub headers: BTreeMap<String, String>,
    /// What it carries: a string as it is, and anything else as JSON.
    pub body: Option<Value>,
    /// The statuses that mean success; any 2xx if empty.
    pub expect: Vec<u16>,
}

impl Http {
    /// A `GET` that expects any 2xx.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            method: "GET".into(),
            headers: BTreeMap::new(),
            body: None,
            expect: Vec::new(),
        }
    }
}

/// A script for the embedded JavaScript engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JavaScript {
    /// Its text.
    pub code: Code,
    /// Where its relative paths start.
    pub cwd: OsText,
    /// Variables that it can read. Values hold `${NAME}` as written.
    pub env: BTreeMap<String, String>,
    /// What it inherits from the server. If unset, everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherit_env: Option<Inherit>,
    /// The most memory that it may use, in bytes.
    pub memory: u64,
}

impl JavaScript {
    /// The default of `memory`.
    pub const MEMORY: u64 = 64 << 20;

    /// A script with no variables and the default limit.
    pub fn new(code: Code, cwd: impl Into<OsText>) -> Self {
        Self {
            code,
            cwd: cwd.into(),
            env: BTreeMap::new(),
            inherit_env: None,
            memory: Self::MEMORY,
        }
    }
}

/// Where a script's text is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// In a file, which is read at each attempt.
    File(OsText),
    /// In the definition.
    Source(String),
}
