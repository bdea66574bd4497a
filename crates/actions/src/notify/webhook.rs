//! An alert as a request.

use std::time::SystemTime;

use hmac::{Hmac, Mac};
use jiff::Timestamp;
use serde_json::json;
use sha2::Sha256;
use tocsin_engine::{Alert, Webhook, WebhookFormat};

use super::{Undelivered, details, text};
use crate::http::{Client, Request, retry_after};
use crate::secrets::Secrets;

pub(super) async fn send(
    client: &Client,
    hook: &Webhook,
    alert: &Alert,
    now: Timestamp,
    secrets: &mut Secrets,
) -> Result<(), Undelivered> {
    let body = match hook.format {
        WebhookFormat::Json => serde_json::to_string(alert).map_err(text)?,
        WebhookFormat::Slack => json!({ "text": slack_text(alert) }).to_string(),
    };
    let timestamp = now.as_second().to_string();
    let mut request = Request::new("POST", &secrets.expand(&hook.url)?)?;
    request.add_header("content-type", "application/json")?;
    request.add_header("idempotency-key", &alert.id)?;
    request.add_header("tocsin-timestamp", &timestamp)?;
    if let Some(secret) = &hook.secret {
        let key = secrets.expand(secret)?;
        if key.is_empty() {
            return Err(text("`secret` is empty, so anyone could make the signature").into());
        }
        let mut mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).map_err(text)?;
        mac.update(format!("{timestamp}.{body}").as_bytes());
        request.add_header(
            "tocsin-signature",
            &format!("sha256={}", hex::encode(mac.finalize().into_bytes())),
        )?;
    }
    request.body = Some(body.into());
    // The other redirects would drop the body, and then seem to have worked.
    let response = client
        .send(request, |status| matches!(status.as_u16(), 307 | 308))
        .await?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    Err(Undelivered {
        cause: format!("expected a 2xx status, found {status}"),
        blames_message: matches!(status.as_u16(), 400 | 413 | 422),
        retry_after: retry_after(response.headers(), SystemTime::now()),
    })
}

fn slack_text(alert: &Alert) -> String {
    // Slack has no escape for a backtick, which would end the block.
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('`', "'")
    };
    let mut message = escape(&alert.summary);
    if let Some(url) = &alert.url {
        message += &format!("\n<{}|Open in Tocsin>", escape(url));
    }
    if let Some(details) = details(alert) {
        message += &format!("\n```\n{}\n```", escape(&details));
    }
    message
}
