//! A worker whose requests a test makes itself.

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::cluster::harness::text;
use crate::process::eventually;
use crate::server::Server;

/// It has one slot, and the handler `job`.
pub(super) struct ByHand {
    http: Client,
    url: String,
    token: String,
}

impl ByHand {
    pub(super) fn register(server: &Server) -> Self {
        let wanted = json!({ "name": "app", "role": "worker", "handlers": ["job"] });
        let worker = Self {
            http: Client::builder().no_proxy().build().expect("a client"),
            url: format!("{}/api/v1/workers/0123456789abcdef", server.url),
            token: text(&server.post("/tokens", wanted)["token"]).to_string(),
        };
        let registration = json!({ "name": "app", "max_running": 1, "handlers": ["job"] });
        worker.ask(Method::PUT, "", &registration);
        worker
    }

    pub(super) fn await_attempt(&self) {
        eventually("the attempt is given", || {
            let polled = self.ask(Method::POST, "/poll", &json!({ "received": 0, "wait": 1 }));
            (polled["start"][0]["number"] == 1).then_some(())
        });
    }

    /// Reports one thing of that attempt, which the server must take.
    pub(super) fn report(&self, key: &str, news: Value) {
        let items = json!({ "attempts": [{ "number": 1, key: news }] });
        assert_eq!(
            self.ask(Method::POST, "/report", &items)["refused"],
            json!([])
        );
    }

    fn ask(&self, method: Method, route: &str, body: &Value) -> Value {
        let request = self.http.request(method, format!("{}{route}", self.url));
        let answer = request.bearer_auth(&self.token).json(body).send();
        let answer = answer.and_then(|it| it.error_for_status()?.json());
        answer.expect("an answer")
    }
}
