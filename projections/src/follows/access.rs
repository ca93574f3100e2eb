//! Which people a viewer may see. A block hides two people from each other, and a suspension hides one from everyone.

use std::sync::Arc;

use plaza_domain::{Caller, Duty, UserId};
use plaza_eventsourcing::Result;
use uuid::Uuid;

use super::{Follows, Profile, Relationship};
use crate::people::Person;
use crate::{Page, PageRequest, Seen};

impl Follows {
    /// Returns a profile, unless it is hidden from the caller. A person always sees their own, and staff who may suspend people see all.
    pub async fn profile_for(&self, seen: Seen, caller: Caller, id: UserId) -> Result<Option<Profile>> {
        let sees_all = caller.has(Duty::Suspend) || caller.id == id;
        let profile = self.profile(seen, caller.id, id).await?;
        Ok(profile.filter(|profile| sees_all || !(profile.is_blocked || profile.person.suspended)))
    }

    /// Returns a person, unless they are hidden from the viewer, who may be signed out.
    pub async fn person_for(&self, seen: Seen, viewer: Option<Caller>, id: UserId) -> Result<Option<Arc<Person>>> {
        Ok(match viewer {
            Some(caller) => self.profile_for(seen, caller, id).await?.map(|profile| profile.person),
            None => self.people.get(seen, id).await?.filter(|person| !person.suspended),
        })
    }

    /// Turns a page of ids into the people whom the viewer may see, so the page may get shorter. In the viewer's own
    /// lists, a suspended person stays, as an id without a name or an avatar.
    pub async fn people_for(
        &self,
        seen: Seen,
        viewer: Option<UserId>,
        is_own_list: bool,
        ids: Page<Uuid>,
    ) -> Result<Page<Arc<Person>>> {
        let people = self.people(seen, viewer, &ids.items).await?.into_iter();
        let items = people.filter(|person| is_own_list || !person.suspended).map(|person| match person.suspended {
            true => Arc::new(Person { suspended: true, ..Person::unnamed(person.id) }),
            false => person,
        });
        Ok(Page { items: items.collect(), next: ids.next })
    }

    /// Lists the people whom a user has blocked, the latest first. This is the one list in which the user sees them.
    pub async fn blocked_by(&self, seen: Seen, user: UserId, page: PageRequest) -> Result<Page<Arc<Person>>> {
        self.people_for(seen, None, true, self.ids(seen, Relationship::Blocks, user, page).await?).await
    }
}
