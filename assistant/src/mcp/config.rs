//! The file that names the operator's servers, in the form that MCP's desktop clients read.

use std::collections::{BTreeMap, HashMap};

use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;

const MAX_SERVERS: usize = 20;

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Entry>,
}

/// Fields that only other MCP clients use are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    tools: Option<Vec<String>>,
    disabled: bool,
}

pub struct Config {
    pub(super) name: String,
    pub(super) transport: Transport,
    /// If set, only these tools are offered to the model.
    pub(super) tools: Option<Vec<String>>,
}

pub(super) enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { client: reqwest::Client, url: String, headers: HashMap<HeaderName, HeaderValue> },
}

pub fn read_config(text: &str) -> Result<Vec<Config>, String> {
    let parser = &mut serde_json::Deserializer::from_str(text);
    let File { servers } = serde_path_to_error::deserialize(parser).map_err(|error| error.to_string())?;
    if servers.len() > MAX_SERVERS {
        return Err(format!("it may name at most {MAX_SERVERS} servers"));
    }
    let enabled = servers.into_iter().filter(|(_, entry)| !entry.disabled);
    let configs = enabled.map(|(name, mut entry)| {
        let tools = entry.tools.take();
        let transport = transport(entry).map_err(|reason| format!("{name}: {reason}"))?;
        Ok(Config { name, transport, tools })
    });
    configs.collect()
}

fn transport(Entry { command, args, env, url, headers, .. }: Entry) -> Result<Transport, String> {
    match (command, url) {
        (Some(command), None) => Ok(Transport::Stdio { command, args, env }),
        (None, Some(url)) => {
            let header = |(name, value): (String, String)| {
                name.parse().ok().zip(value.parse().ok()).ok_or(format!("the header {name} is not valid"))
            };
            let client = plaza_http::client(&url, std::time::Duration::from_secs(3600))
                .map_err(|error| format!("url: {error}"))?;
            Ok(Transport::Http { client, url, headers: headers.into_iter().map(header).collect::<Result<_, _>>()? })
        }
        _ => Err("give either a command or a url".into()),
    }
}
