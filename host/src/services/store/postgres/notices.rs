//! Tells every host at once of a change. A notice may be lost, so each host also polls.

use futures::{TryStreamExt, future, stream};
use tokio_postgres::AsyncMessage;

use super::Postgres;
use crate::base::failure::Result;

#[derive(Clone, Copy)]
pub(crate) enum Notice {
    Configuration,
    Hosts,
    /// A wake-up or a delivery may be due.
    Work,
}

impl Notice {
    const ALL: [Self; 3] = [Self::Configuration, Self::Hosts, Self::Work];

    fn payload(self) -> &'static str {
        match self {
            Self::Configuration => "configuration",
            Self::Hosts => "hosts",
            Self::Work => "work",
        }
    }
}

impl Postgres {
    /// Apart from the change itself, since transactions that notify commit one at a time.
    pub(crate) async fn announce(&self, notice: Notice) {
        _ = self
            .execute("SELECT pg_notify('chamberlain', $1)", &[&notice.payload()])
            .await;
    }

    /// Returns when its connection is lost.
    pub(crate) async fn listen(&self, hear: impl Fn(Notice)) -> Result<()> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        let messages = stream::poll_fn(|context| connection.poll_message(context));
        let hearing = messages.try_for_each(|message| {
            if let AsyncMessage::Notification(heard) = message {
                let mut known = Notice::ALL.into_iter();
                known
                    .find(|notice| notice.payload() == heard.payload())
                    .map(&hear);
            }
            future::ok(())
        });
        tokio::try_join!(hearing, client.batch_execute("LISTEN chamberlain"))?;
        Ok(())
    }
}
