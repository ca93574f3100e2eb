//! The names of the districts whose boundaries were imported.

use plaza_domain::district::{Districts, DistrictsEvent};
use plaza_eventsourcing::{Recorded, Result, Timed};
use sqlx::PgConnection;

use super::Places;
use crate::{Page, PageRequest, Seen};

#[derive(sqlx::FromRow)]
pub struct DistrictView {
    pub name: String,
    pub vertices: i64,
}

impl Places {
    /// Lists the districts in the order of their names.
    pub async fn districts(&self, seen: Seen, page: PageRequest<String>) -> Result<Page<DistrictView, String>> {
        let select = "SELECT * FROM districts WHERE name > $1 ORDER BY name LIMIT $2";
        let after = page.after.as_deref().unwrap_or_default().replace('\0', "");
        let query = |pool| sqlx::query_as(select).bind(&after).bind(page.rows()).fetch_all(pool).timed();
        Ok(page.page(self.model.select(seen, query).await?, |district: &DistrictView| district.name.clone()))
    }
}

pub(super) async fn apply(connection: &mut PgConnection, events: &[&Recorded]) -> Result<()> {
    for (_, event) in events.iter().filter_map(|recorded| recorded.event.of::<Districts>()) {
        let write = match event {
            DistrictsEvent::DistrictOutlined { name, outline } => {
                let set = "INSERT INTO districts VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET vertices = $2";
                sqlx::query(set).bind(name).bind(outline.vertices() as i64)
            }
            DistrictsEvent::DistrictRemoved { name } => sqlx::query("DELETE FROM districts WHERE name = $1").bind(name),
        };
        write.execute(&mut *connection).await?;
    }
    Ok(())
}
