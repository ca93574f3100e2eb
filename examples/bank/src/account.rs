//! The aggregate, and the unit of work that spans two of them.

use plaza_eventsourcing::cqrs_es::Aggregate;
use plaza_eventsourcing::{Abort, Decide, UnitOfWork, Uuid, domain_event, handled_by_deciding};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    is_open: bool,
    has_bonus: bool,
    balance: i64,
}

pub enum Command {
    Open,
    Deposit(u32),
    Withdraw(u32),
    GrantBonus(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum Event {
    Opened,
    Deposited(u32),
    Withdrawn(u32),
    BonusGranted(u32),
}

domain_event!(Event);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such account")]
    NotOpen,
    #[error("the balance is too low")]
    Overdrawn,
    #[error("a transfer needs two different accounts")]
    SameAccount,
}

impl Event {
    /// Returns what the event adds to the balance.
    pub fn change(&self) -> i64 {
        match *self {
            Self::Opened => 0,
            Self::Deposited(amount) | Self::BonusGranted(amount) => amount.into(),
            Self::Withdrawn(amount) => -i64::from(amount),
        }
    }
}

impl Aggregate for Account {
    const TYPE: &'static str = "account";
    type Command = Command;
    type Event = Event;
    type Error = Refusal;

    handled_by_deciding!();

    fn apply(&mut self, event: Event) {
        self.is_open = true;
        self.has_bonus |= matches!(event, Event::BonusGranted(_));
        self.balance += event.change();
    }
}

impl Decide for Account {
    type Id = Uuid;

    fn decide(&self, command: Command) -> Result<Vec<Event>, Refusal> {
        match command {
            Command::Open if self.is_open => Ok(vec![]),
            Command::Open => Ok(vec![Event::Opened]),
            _ if !self.is_open => Err(Refusal::NotOpen),
            Command::Deposit(amount) => Ok(vec![Event::Deposited(amount)]),
            Command::Withdraw(amount) if i64::from(amount) > self.balance => Err(Refusal::Overdrawn),
            Command::Withdraw(amount) => Ok(vec![Event::Withdrawn(amount)]),
            Command::GrantBonus(_) if self.has_bonus => Ok(vec![]),
            Command::GrantBonus(amount) => Ok(vec![Event::BonusGranted(amount)]),
        }
    }
}

/// Changes both accounts in one commit, or neither.
pub fn transfer(work: &mut UnitOfWork<'_, Refusal>, from: Uuid, to: Uuid, amount: u32) -> Result<(), Abort<Refusal>> {
    if from == to {
        return Err(Refusal::SameAccount.into());
    }
    work.execute::<Account>(from, Command::Withdraw(amount))?;
    work.execute::<Account>(to, Command::Deposit(amount))?;
    Ok(())
}
