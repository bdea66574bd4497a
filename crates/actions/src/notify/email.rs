//! An alert as a mail.

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use tocsin_engine::{Alert, Email, MailTls};

use super::{Undelivered, details, text};
use crate::secrets::Secrets;

type Smtp = AsyncSmtpTransport<Tokio1Executor>;

pub(super) async fn send(
    mail: &Email,
    alert: &Alert,
    secrets: &mut Secrets,
) -> Result<(), Undelivered> {
    let message = compose(mail, alert, secrets)?;
    let (host, tls) = (secrets.expand(&mail.host)?, mail.tls);
    // This reads the system's certificates.
    let transport = tokio::task::spawn_blocking(move || match tls {
        MailTls::StartTls => Smtp::starttls_relay(&host),
        MailTls::Tls => Smtp::relay(&host),
        MailTls::None => Ok(Smtp::builder_dangerous(host)),
    });
    let mut transport = transport
        .await
        .map_err(text)?
        .map_err(text)?
        .port(mail.port);
    if let Some((user, password)) = &mail.login {
        transport = transport.credentials(Credentials::new(
            secrets.expand(user)?,
            secrets.expand(password)?,
        ));
    }
    let transport: Smtp = transport.build();
    transport
        .send(message)
        .await
        .map(drop)
        .map_err(|error| Undelivered {
            // Too large, or refused by a filter.
            blames_message: error
                .status()
                .is_some_and(|code| matches!(code.to_string().as_str(), "552" | "554")),
            ..text(error).into()
        })
}

fn compose(mail: &Email, alert: &Alert, secrets: &mut Secrets) -> Result<Message, Undelivered> {
    let mut mailbox = |written: &str| -> Result<Mailbox, Undelivered> {
        let address = secrets.expand(written)?;
        let parsed = address
            .parse()
            .ok()
            .filter(|_| !address.contains(char::is_control));
        Ok(parsed.ok_or_else(|| format!("`{written}` is not a mail address"))?)
    };
    let from = mailbox(&mail.from)?;
    let mut message = Message::builder()
        .message_id(Some(format!(
            "<tocsin.{}@{}>",
            alert.id,
            from.email.domain()
        )))
        .from(from)
        .subject(format!("[tocsin] {}", alert.summary))
        .header(ContentType::TEXT_PLAIN);
    for to in &mail.to {
        message = message.to(mailbox(to)?);
    }
    let parts = [
        Some(format!("{}\nat {:.0}", alert.summary, alert.at)),
        alert.url.clone(),
        details(alert),
    ];
    let body: Vec<String> = parts.into_iter().flatten().collect();
    Ok(message.body(body.join("\n\n")).map_err(text)?)
}
