//! How much of a turn a client has received. This is sent as the id of each event, so any node can resume the stream.

use std::fmt;
use std::str::FromStr;

use plaza_domain::MessageId;
use plaza_projections::chats::TurnView;

use super::Draft;
use crate::clipped;

const DELTA_BYTES: usize = 120;

#[derive(Debug)]
pub enum Frame {
    Thinking,
    Tool(String),
    /// The client must discard the text that it has received, because the answer starts again.
    Restarted,
    Delta(String),
    Done(Box<TurnView>),
    /// The chat was deleted.
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub(super) turn: MessageId,
    tools: usize,
    bytes: usize,
    /// The hash of the text that was sent. It shows whether another attempt at the turn begins with the same text.
    hash: u32,
    pub(super) is_done: bool,
}

/// Adds text to an FNV-1a hash, which can be computed piece by piece.
fn hashed(hash: u32, text: &str) -> u32 {
    text.bytes().fold(hash, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Place {
    pub(super) fn start(turn: MessageId) -> Self {
        Self { turn, tools: 0, bytes: 0, hash: 0x811c_9dc5, is_done: false }
    }

    /// Returns the frames that bring the client up to this draft, each with the client's place after that frame.
    pub(super) fn advance(&mut self, draft: &Draft, is_final: bool) -> Vec<(Self, Frame)> {
        let mut frames = Vec::new();
        let start = Self::start(self.turn);
        for tool in draft.tools.iter().skip(self.tools) {
            self.tools += 1;
            frames.push((*self, Frame::Tool(tool.clone())));
        }
        // The draft is shorter than the text that was sent. This new attempt may still arrive at the same text.
        if draft.text.len() < self.bytes && !is_final {
            return frames;
        }
        if draft.text.get(..self.bytes).is_none_or(|sent| hashed(start.hash, sent) != self.hash) {
            *self = Self { tools: self.tools, ..start };
            frames.push((*self, Frame::Restarted));
        }
        while self.bytes < draft.text.len() {
            let delta = clipped(&draft.text[self.bytes..], DELTA_BYTES);
            self.bytes += delta.len();
            self.hash = hashed(self.hash, delta);
            frames.push((*self, Frame::Delta(delta.to_owned())));
        }
        frames
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { turn, tools, bytes, hash, is_done } = self;
        if *is_done { write!(formatter, "{turn}.done") } else { write!(formatter, "{turn}.{tools}.{bytes}.{hash}") }
    }
}

impl FromStr for Place {
    type Err = Box<dyn std::error::Error>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let start = |turn: &str| turn.parse().map(|turn| Self::start(MessageId(turn)));
        match Vec::from_iter(text.split('.'))[..] {
            [turn, "done"] => Ok(Self { is_done: true, ..start(turn)? }),
            [turn, tools, bytes, hash] => {
                Ok(Self { tools: tools.parse()?, bytes: bytes.parse()?, hash: hash.parse()?, ..start(turn)? })
            }
            _ => Err("it is not an event's id".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_try_goes_on_if_it_says_the_same_and_else_begins_again() {
        let mut place = Place::start(MessageId(uuid::Uuid::nil()));
        let drafts = [("老街", false), ("老", false), ("老街面", false), ("Other words", false), ("Oh", true)];

        let frames = drafts.map(|(text, is_final)| {
            place = place.to_string().parse().unwrap();
            let frames = place.advance(&Draft { tools: Vec::new(), text: text.into() }, is_final);
            String::from_iter(
                frames.into_iter().map(|(_, frame)| if let Frame::Delta(text) = frame { text } else { "|".into() }),
            )
        });

        assert_eq!(frames, ["老街", "", "面", "|Other words", "|Oh"]);
    }
}
