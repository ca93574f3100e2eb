//! Tells people something, in the commit of the change that it is about.

use plaza_domain::UserId;
use plaza_domain::notice::{Notice, Topic};
use uuid::Uuid;

use crate::{Abort, UnitOfWork};

/// This keeps an event well under the largest size that the log takes.
const RECIPIENTS_PER_EVENT: usize = 1000;

pub(crate) fn give(work: &mut UnitOfWork<'_>, recipients: &[UserId], topic: Topic) -> Result<(), Abort> {
    let mut groups = recipients.chunks(RECIPIENTS_PER_EVENT);
    groups.try_for_each(|group| work.create::<Notice>(Uuid::now_v7(), (group.to_vec(), topic.clone())))
}
