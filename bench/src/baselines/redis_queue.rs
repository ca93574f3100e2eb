//! The usual flash-sale design: one script decides and puts the order on a Redis stream, to be stored later.
//!
//! Nothing drains the stream while it is measured, which is this design at its fastest.

use anyhow::Result;
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Script};
use uuid::Uuid;

use super::Seller;

const BUY: &str = "
    if tonumber(redis.call('GET', KEYS[1])) <= 0 then return 1 end
    if redis.call('SADD', KEYS[2], ARGV[1]) == 0 then return 2 end
    redis.call('DECR', KEYS[1])
    redis.call('XADD', KEYS[3], '*', 'buyer', ARGV[1], 'order', ARGV[2])
    return 0";

pub struct RedisQueue {
    connections: Vec<MultiplexedConnection>,
    buy: Script,
}

pub async fn connect(url: &str, count: usize) -> Result<RedisQueue> {
    let client = redis::Client::open(url)?;
    let mut connections = Vec::new();
    for _ in 0..count {
        connections.push(client.get_multiplexed_async_connection().await?);
    }
    Ok(RedisQueue { connections, buy: Script::new(BUY) })
}

fn keys(sale: Uuid) -> [String; 3] {
    ["stock", "buyers", "orders"].map(|name| format!("{name}:{sale}"))
}

impl Seller for RedisQueue {
    async fn open(&self, sale: Uuid, stock: u32) -> Result<()> {
        Ok(self.connections[0].clone().set(&keys(sale)[0], stock).await?)
    }

    async fn buy(&self, sale: Uuid, buyer: Uuid, order: Uuid) -> Result<Option<&'static str>> {
        let mut connection = self.connections[buyer.as_u128() as usize % self.connections.len()].clone();
        let mut script = self.buy.key(&keys(sale)[..]);
        let verdict: usize = script.arg(buyer.as_bytes()).arg(order.as_bytes()).invoke_async(&mut connection).await?;
        Ok([None, Some("sold_out"), Some("limit_reached")][verdict])
    }

    async fn count(&self, sale: Uuid) -> Result<(i64, i64)> {
        let [stock, _, orders] = keys(sale);
        Ok(redis::pipe().cmd("XLEN").arg(orders).get(stock).query_async(&mut self.connections[0].clone()).await?)
    }
}
