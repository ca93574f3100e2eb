//! One client's stream of one turn. The end of the turn comes from the log, so the client gets the whole answer even
//! without NATS.

use plaza_domain::ChatId;
use plaza_eventsourcing::Result;
use plaza_eventsourcing::log::Log;
use plaza_eventsourcing::nats::Bus;
use plaza_identity::Key;
use plaza_projections::chats::{Chats, TurnView, Turns};
use plaza_projections::waiters::Waiter;

use super::{Copy, Draft, Frame, Place};

pub const MAX_LISTENERS_PER_USER: usize = 20;

pub struct Listener {
    chats: Chats,
    bus: Bus,
    key: Key,
    chat: ChatId,
    news: Waiter,
    /// A log position at which the turn must be read again.
    unread: Option<i64>,
    /// `None` until the chat has a turn.
    place: Option<Place>,
    copy: Option<Copy>,
}

pub enum Listening {
    To(Box<Listener>),
    /// The client has already received the end of the newest turn.
    NothingNew,
    TooMany,
}

impl Listener {
    pub async fn start(
        chats: &Chats,
        bus: &Bus,
        log: &Log,
        key: Key,
        chat: ChatId,
        after: Option<Place>,
    ) -> Result<Listening> {
        let Some(news) = chats.waiters.for_stream(key.id, MAX_LISTENERS_PER_USER)? else {
            return Ok(Listening::TooMany);
        };
        // The head is read after the waiter is registered, so that no event between the two steps is missed.
        let unread = Some(log.head().await?.position);
        let place = after.filter(|place| !place.is_done);
        let mut listener = Self { chats: chats.clone(), bus: bus.clone(), key, chat, news, unread, place, copy: None };
        if let Some(done) = after.filter(|place| place.is_done)
            && listener.read(unread).await?.is_some_and(|newest| newest.row.id == done.turn)
        {
            return Ok(Listening::NothingNew);
        }
        Ok(Listening::To(listener.into()))
    }

    /// Returns the next frames. `Done` or `Gone` ends the stream. The future is safe to drop while it waits.
    pub async fn next(&mut self) -> Result<Vec<(Option<Place>, Frame)>> {
        loop {
            let frames = match (self.unread, self.copy.as_mut().zip(self.place.as_mut())) {
                (Some(position), _) => self.look(position).await?,
                (None, None) => {
                    self.unread = Some(self.news.next().await);
                    continue;
                }
                (None, Some((copy, place))) => tokio::select! {
                    biased;
                    () = copy.follow(&self.key) => placed(place.advance(&copy.draft, false)),
                    position = self.news.next() => {
                        self.unread = Some(position);
                        continue;
                    }
                },
            };
            if !frames.is_empty() {
                return Ok(frames);
            }
        }
    }

    async fn read(&mut self, seen: Option<i64>) -> Result<Option<TurnView>> {
        match self.place {
            Some(place) => self.chats.turn(seen, &self.key, self.chat, place.turn).await,
            None => Ok(self.chats.turns(seen, &self.key, Some(self.chat), Turns::Through(i64::MAX), 1).await?.pop()),
        }
    }

    async fn look(&mut self, position: i64) -> Result<Vec<(Option<Place>, Frame)>> {
        let Some(turn) = self.read(Some(position)).await? else {
            let is_gone = self.place.is_some() || self.chats.get(Some(position), &self.key, self.chat).await?.is_none();
            self.unread = None;
            return Ok(Vec::from_iter(is_gone.then_some((None, Frame::Gone))));
        };
        if turn.row.ended_at.is_none() && self.copy.is_none() {
            self.copy = Some(Copy::start(&self.bus, turn.row.id).await);
        }
        self.unread = None;
        let start = Place::start(turn.row.id);
        let mut frames = Vec::from_iter(self.place.is_none().then_some((start, Frame::Thinking)));
        let place = self.place.get_or_insert(start);
        let tools = turn.calls.iter().map(|(_, call)| call.name.clone()).collect();
        let text = turn.reply.as_ref().map(|reply| reply.text.clone());
        frames.extend(place.advance(&Draft { tools, text: text.clone().unwrap_or_default() }, text.is_some()));
        if turn.row.ended_at.is_some() {
            place.is_done = true;
            frames.push((*place, Frame::Done(turn.into())));
        }
        Ok(placed(frames))
    }
}

fn placed(frames: Vec<(Place, Frame)>) -> Vec<(Option<Place>, Frame)> {
    frames.into_iter().map(|(place, frame)| (Some(place), frame)).collect()
}
