//! The site's chains: places under one owner, which honour each other's vouchers. One aggregate holds all of them, so
//! that no place can be in two.

use cqrs_es::Aggregate;
use imbl::{OrdMap, OrdSet};
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::line;
use crate::{ChainId, Invalid, PlaceId, Refusal};

pub const MAX_PLACES: usize = 2000;
const MAX_NAME_CHARS: usize = 255;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chains {
    chains: OrdMap<ChainId, Chain>,
    of_place: OrdMap<PlaceId, ChainId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Chain {
    name: String,
    head_id: PlaceId,
    place_ids: OrdSet<PlaceId>,
}

#[derive(Clone, Debug)]
pub enum ChainCommand {
    /// The first place becomes the head.
    Create {
        name: String,
        place_ids: Vec<PlaceId>,
    },
    Rename(String),
    Add(PlaceId),
    Remove(PlaceId),
    Dissolve,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum ChainsEvent {
    /// A chain was made or renamed. Its head's owners manage it, and all of its money goes to its head's account at the
    /// payment provider.
    ChainNamed { chain_id: ChainId, name: String, head_id: PlaceId },
    /// A place became one of its branches.
    BranchJoined { chain_id: ChainId, place_id: PlaceId },
    /// The place is no longer a branch. It honours no voucher of the other branches, nor they its own.
    BranchLeft { chain_id: ChainId, place_id: PlaceId },
    /// All of its branches have left.
    ChainDissolved { chain_id: ChainId },
}

domain_event!(ChainsEvent);

impl Chains {
    pub const ID: Uuid = Uuid::max();

    pub fn chain_of(&self, place: PlaceId) -> Option<ChainId> {
        self.of_place.get(&place).copied()
    }

    pub fn head_of(&self, chain: ChainId) -> Result<PlaceId, Refusal> {
        Ok(self.chain(chain)?.head_id)
    }

    /// Returns the head of a place's chain, or the place itself if it is in none.
    pub fn head_over(&self, place: PlaceId) -> Result<PlaceId, Refusal> {
        self.chain_of(place).map_or(Ok(place), |chain| self.head_of(chain))
    }

    /// Whether two places are in the same chain.
    pub fn are_together(&self, first: PlaceId, second: PlaceId) -> bool {
        self.chain_of(first).is_some_and(|chain| Some(chain) == self.chain_of(second))
    }

    pub fn require_outside(&self, place: PlaceId) -> Result<(), Refusal> {
        match self.chain_of(place) {
            Some(_) => Err(Refusal::Rule {
                code: "in_chain",
                detail: format!("the place {place} is in a chain; take it out first"),
            }),
            None => Ok(()),
        }
    }

    fn chain(&self, id: ChainId) -> Result<&Chain, Refusal> {
        self.chains.get(&id).ok_or(Refusal::NotFound("chain"))
    }

    fn create(&self, chain_id: ChainId, name: &str, place_ids: &[PlaceId]) -> Result<Vec<ChainsEvent>, Refusal> {
        let head_id = place_ids.first().copied().filter(|_| place_ids.len() <= MAX_PLACES);
        let head_id =
            head_id.ok_or_else(|| Invalid::new("place_ids", format!("must have 1 to {MAX_PLACES} entries")))?;
        let mut events = vec![ChainsEvent::ChainNamed { chain_id, name: line("name", name, MAX_NAME_CHARS)?, head_id }];
        for place_id in OrdSet::<PlaceId>::from(place_ids) {
            self.require_outside(place_id)?;
            events.push(ChainsEvent::BranchJoined { chain_id, place_id });
        }
        Ok(events)
    }
}

impl Decide for Chains {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, (chain_id, command): (ChainId, ChainCommand)) -> Result<Vec<ChainsEvent>, Refusal> {
        let rule = |code, detail: String| Err(Refusal::Rule { code, detail });
        let chain = self.chain(chain_id);
        match command {
            ChainCommand::Create { name, place_ids } => self.create(chain_id, &name, &place_ids),
            ChainCommand::Rename(typed) => {
                let name = line("name", &typed, MAX_NAME_CHARS)?;
                let Chain { name: old, head_id, .. } = chain?;
                Ok(Vec::from_iter((name != *old).then_some(ChainsEvent::ChainNamed {
                    chain_id,
                    name,
                    head_id: *head_id,
                })))
            }
            ChainCommand::Add(place_id) if self.chain_of(place_id) == Some(chain_id) => Ok(Vec::new()),
            ChainCommand::Add(place_id) => {
                self.require_outside(place_id)?;
                if chain?.place_ids.len() >= MAX_PLACES {
                    return rule("too_many_branches", format!("a chain has at most {MAX_PLACES} places"));
                }
                Ok(vec![ChainsEvent::BranchJoined { chain_id, place_id }])
            }
            ChainCommand::Remove(place_id) => match chain? {
                chain if chain.head_id == place_id => {
                    rule("chain_head", "the head of a chain cannot leave it; dissolve the chain instead".to_owned())
                }
                chain => Ok(Vec::from_iter(
                    chain.place_ids.contains(&place_id).then_some(ChainsEvent::BranchLeft { chain_id, place_id }),
                )),
            },
            ChainCommand::Dissolve => {
                let left = chain?.place_ids.iter().map(|&place_id| ChainsEvent::BranchLeft { chain_id, place_id });
                Ok(left.chain([ChainsEvent::ChainDissolved { chain_id }]).collect())
            }
        }
    }
}

impl Aggregate for Chains {
    const TYPE: &'static str = "chains";
    type Command = (ChainId, ChainCommand);
    type Event = ChainsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: ChainsEvent) {
        match event {
            ChainsEvent::ChainNamed { chain_id, name, head_id } => {
                let place_ids = self.chains.remove(&chain_id).map(|chain| chain.place_ids).unwrap_or_default();
                self.chains.insert(chain_id, Chain { name, head_id, place_ids });
            }
            ChainsEvent::BranchJoined { chain_id, place_id } => {
                self.of_place.insert(place_id, chain_id);
                self.chains.get_mut(&chain_id).map(|chain| chain.place_ids.insert(place_id));
            }
            ChainsEvent::BranchLeft { chain_id, place_id } => {
                self.of_place.remove(&place_id);
                self.chains.get_mut(&chain_id).map(|chain| chain.place_ids.remove(&place_id));
            }
            ChainsEvent::ChainDissolved { chain_id } => drop(self.chains.remove(&chain_id)),
        }
    }
}
