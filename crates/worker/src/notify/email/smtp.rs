//! One mail's SMTP session. The library's own gives up on everyone at the first refused recipient.

use std::time::Duration;

use lettre::Address;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};
use tocsin_engine::{Email, MailTls};

use crate::blocking::Share;
use crate::notify::{Refused, Undelivered, text};
use crate::resolver;
use crate::secrets::Secrets;

/// For each of the server's addresses, so that a dead one leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUIT_TIMEOUT: Duration = Duration::from_secs(1);
const ONLY_ASCII: &str = "the server takes only addresses in ASCII";

/// Why one recipient gets no mail.
pub(super) struct Refusal {
    pub(super) cause: String,
    pub(super) lasts: Refused,
}

impl Refusal {
    pub(super) fn for_good(cause: String) -> Self {
        Self {
            cause,
            lasts: Refused::ForGood,
        }
    }
}

pub(super) struct Session(AsyncSmtpConnection);

impl Session {
    /// Connects, and logs in.
    pub(super) async fn open(
        mail: &Email,
        from: &Address,
        secrets: &mut Secrets,
    ) -> Result<Self, Undelivered> {
        let host = secrets.expand(&mail.host)?;
        let login = match &mail.login {
            Some((user, password)) => Some((secrets.expand(user)?, secrets.expand(password)?)),
            None => None,
        };
        let (at_once, later) = match mail.tls {
            MailTls::Tls => (Some(tls_for(&host).await?), None),
            MailTls::StartTls => (None, Some(tls_for(&host).await?)),
            MailTls::None => (None, None),
        };
        let name = ClientId::Domain(mail.helo.clone().unwrap_or_else(|| {
            own_name(&rustix::system::uname().nodename().to_string_lossy(), from)
        }));
        let found = resolver::addresses(host, mail.port).await;
        let found = found.map_err(|error| format!("cannot connect: {error}"))?;
        let (server, timeout) = (found.as_slice(), Some(CONNECT_TIMEOUT));
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, timeout, &name, at_once, None).await?;
        if let Some(tls) = later {
            connection.starttls(tls, &name).await?;
        }
        if let Some((user, password)) = login {
            let credentials = Credentials::new(user, password);
            connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
        }
        Ok(Self(connection))
    }

    /// Names the sender of a mail that is meant for `to`.
    pub(super) async fn begin(
        &mut self,
        from: &Address,
        mut to: impl Iterator<Item = &Address>,
    ) -> Result<(), Undelivered> {
        if !self.can_spell(from) {
            return Err(format!("the sender was refused: {ONLY_ASCII}").into());
        }
        let is_plain = from.user().is_ascii() && to.all(|to| to.user().is_ascii());
        let utf8 = (!is_plain).then_some(MailParameter::SmtpUtfEight);
        let command = Mail::new(Some(from.clone()), utf8.into_iter().collect());
        Ok(self.0.command(command).await.map(drop)?)
    }

    /// An error is the whole session's.
    pub(super) async fn add_recipient(&mut self, to: Address) -> Result<Option<Refusal>, Error> {
        if !self.can_spell(&to) {
            return Ok(Some(Refusal::for_good(ONLY_ASCII.into())));
        }
        match self.0.command(Rcpt::new(to, Vec::new())).await {
            Ok(_) => Ok(None),
            Err(error) if error.status().is_some() => Ok(Some(Refusal {
                // RFC 5321, 4.5.3.1.10: here 552 means too many recipients for one mail.
                lasts: match error.is_permanent() && code(&error) != Some(552) {
                    true => Refused::ForGood,
                    false => Refused::ForNow,
                },
                cause: text(error),
            })),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn send(&mut self, message: &[u8]) -> Result<(), Undelivered> {
        self.0.command(Data).await?;
        // The library adds a line end of its own before the final dot.
        let message = message.strip_suffix(b"\r\n").unwrap_or(message);
        let sent = self.0.message(message).await;
        sent.map(drop).map_err(|error| Undelivered {
            // Too large, or refused by a filter.
            blames_message: matches!(code(&error), Some(550 | 552 | 554)),
            ..error.into()
        })
    }

    /// The server has the mail by now, whatever it answers.
    pub(super) async fn close(mut self) {
        let _ = tokio::time::timeout(QUIT_TIMEOUT, self.0.abort()).await;
    }

    pub(super) fn can_spell(&self, address: &Address) -> bool {
        address.user().is_ascii()
            || (self.0.server_info()).supports_feature(Extension::SmtpUtfEight)
    }
}

impl From<Error> for Undelivered {
    fn from(error: Error) -> Self {
        text(error).into()
    }
}

fn code(error: &Error) -> Option<u16> {
    error.status().map(u16::from)
}

async fn tls_for(host: &str) -> Result<TlsParameters, Undelivered> {
    let host = host.to_owned();
    // This reads the system's certificates.
    let made = Share::of("certificates", ()).run(move || TlsParameters::new(host));
    Ok(made.await??)
}

/// The host's name. Relays refuse one that is no name or says nothing, but know the sender's domain.
fn own_name(host: &str, from: &Address) -> String {
    let is_usable = Email::is_domain(host) && host.split('.').next() != Some("localhost");
    if is_usable { host } else { from.domain() }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_usable_name_greets_with_the_senders_domain() {
        let from = "tocsin@example.org".parse().unwrap();
        for host in ["web-1", "web-1.example.net"] {
            assert_eq!(own_name(host, &from), host);
        }
        for host in ["", "localhost", "localhost.localdomain", "(none)", "a_b"] {
            assert_eq!(own_name(host, &from), "example.org");
        }
    }
}
