//! A headless Chromium or Firefox on a test's own server, driven through WebDriver.

mod chromium;
mod firefox;

use serde_json::{Value, json};

use self::chromium::Chromium;
use self::firefox::Firefox;
use crate::process::eventually;
use crate::server::TOKEN;

/// WebDriver's codes for keys. A modifier is held until the end of the text.
pub(crate) const ENTER: &str = "\u{e007}";
const SELECT_ALL: &str = "\u{e009}a";
const BACKSPACE: &str = "\u{e003}";

/// The viewer's zone, which no test gives to a job.
pub(crate) const VIEWER_ZONE: &str = "Asia/Tokyo";

/// Takes a command by its path in WebDriver.
trait Driver {
    fn call(&self, path: &str, body: Value) -> Result<Value, Value>;
}

pub(crate) struct Browser {
    driver: Box<dyn Driver>,
    /// The server's address, with any prefix.
    base: String,
}

impl Browser {
    pub(crate) fn start(base: &str) -> Self {
        Self {
            driver: Box::new(Chromium::start()),
            base: base.to_owned(),
        }
    }

    pub(crate) fn firefox(base: &str) -> Self {
        Self {
            driver: Box::new(Firefox::start()),
            base: base.to_owned(),
        }
    }

    pub(crate) fn as_admin(base: &str) -> Self {
        let browser = Self::start(base);
        browser.sign_in(TOKEN);
        browser
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        self.driver.call(path, body)
    }

    #[track_caller]
    pub(crate) fn must(&self, path: &str, body: Value) -> Value {
        self.call(path, body).expect("the browser obeys")
    }

    /// Tries until the element is there and takes the command, since live pages replace theirs.
    /// `target` is a CSS selector, or an XPath if it starts with `/`.
    #[track_caller]
    fn act(&self, target: &str, command: &str, body: &Value) {
        let using = match target.starts_with('/') {
            true => "xpath",
            false => "css selector",
        };
        eventually(&format!("{target} takes a {command}"), || {
            let found = self.call("/element", json!({ "using": using, "value": target }));
            let found = found.ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            let done = self.call(&format!("/element/{id}/{command}"), body.clone());
            // WebDriver scrolls to what is off the screen, but not to what is under a sticky bar.
            if (done.as_ref()).is_err_and(|it| it["error"] == "element click intercepted") {
                let scroll = "arguments[0].scrollIntoView({ block: 'center' })";
                let _ = self.call(
                    "/execute/sync",
                    json!({ "script": scroll, "args": [found] }),
                );
            }
            done.ok()
        });
    }

    #[track_caller]
    pub(crate) fn open(&self, path: &str) {
        self.must("/url", json!({ "url": format!("{}{path}", self.base) }));
    }

    /// Signs in from the page that a stranger is sent to.
    #[track_caller]
    pub(crate) fn sign_in(&self, token: &str) {
        self.open("/");
        self.arrives_at("/sign-in");
        self.fill("[name=token]", &format!("{token}{ENTER}"));
        self.arrives_at("/");
    }

    #[track_caller]
    pub(crate) fn click(&self, target: &str) {
        self.act(target, "click", &json!({}));
    }

    #[track_caller]
    pub(crate) fn press(&self, label: &str) {
        self.click(&format!(
            "//button[normalize-space()='{label}'][not(@aria-busy)]"
        ));
    }

    /// Types over what a field holds.
    #[track_caller]
    pub(crate) fn fill(&self, target: &str, text: &str) {
        for keys in [SELECT_ALL, &format!("{BACKSPACE}{text}")] {
            self.act(target, "value", &json!({ "text": keys }));
        }
    }

    #[track_caller]
    pub(crate) fn confirm(&self) {
        eventually("a question is asked", || {
            self.call("/alert/accept", json!({})).ok()
        });
    }

    /// The value of a JavaScript expression in the page.
    #[track_caller]
    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.must("/execute/sync", script(expression))
    }

    /// Waits until a JavaScript expression is true.
    #[track_caller]
    pub(crate) fn until(&self, condition: &str) {
        eventually(condition, || {
            let value = self.call("/execute/sync", script(condition)).ok()?;
            (value == true).then_some(())
        });
    }

    #[track_caller]
    pub(crate) fn arrives_at(&self, path: &str) {
        let url = json!(format!("{}{path}", self.base));
        self.until(&format!(
            "location.origin + location.pathname === {url} && document.readyState === 'complete'"
        ));
    }

    /// Waits until an element shows `part`.
    #[track_caller]
    pub(crate) fn shows(&self, selector: &str, part: &str) {
        let (selector, part) = (json!(selector), json!(part));
        self.until(&format!(
            "document.querySelector({selector}).innerText.includes({part})"
        ));
    }

    /// A property of every element that matches.
    #[track_caller]
    pub(crate) fn all(&self, selector: &str, property: &str) -> Value {
        let selector = json!(selector);
        self.evaluate(&format!(
            "[...document.querySelectorAll({selector})].map((found) => found.{property})"
        ))
    }

    /// Asserts that the console has had no error, which covers the content security policy.
    /// Chromium also logs each refused request, so a test names the statuses that it provokes.
    #[track_caller]
    pub(crate) fn has_no_errors_but(&self, statuses: &[u16]) {
        let is_provoked = |message: &String| {
            let mut phrases = statuses.iter().map(|code| format!("status of {code} "));
            message.contains("/api/v1/") && phrases.any(|phrase| message.contains(&phrase))
        };
        let mut errors = self.take_errors();
        errors.retain(|message| !is_provoked(message));
        assert!(errors.is_empty(), "{errors:#?}");
    }

    /// The console's errors since the last call.
    #[track_caller]
    pub(crate) fn take_errors(&self) -> Vec<String> {
        let log = self.must("/se/log", json!({ "type": "browser" }));
        let entries = log.as_array().expect("a list").iter();
        entries.map(|entry| entry["message"].to_string()).collect()
    }
}

fn script(expression: &str) -> Value {
    json!({ "script": format!("return {expression}"), "args": [] })
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let page = script("location.href + ' ' + document.body.innerText");
            let console = json!({ "type": "browser" });
            for (path, body) in [("/execute/sync", page), ("/se/log", console)] {
                eprintln!("{:?}", self.call(path, body));
            }
        }
    }
}
