//! What must be the same for a checkpoint to give the same batches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fingerprint::{fingerprint, shortened};
use crate::graph::{Place, Port, Wiring, needed_nodes};
use crate::operator::{Body, OpenReader};
use crate::panics::catch_panic;
use crate::{ArgumentSchema, Error, ErrorKind, Result};

const DIFFERENCES_SHOWN: usize = 6;

/// Facts by name. Checkpoints store them, so names and spellings must stay as they are, and a new
/// fact must be absent while it has its default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity(BTreeMap<String, String>);

impl Identity {
    pub fn new(
        (nodes, outputs): &Wiring,
        settings: [(&str, String); 4],
        readers: &[OpenReader],
    ) -> Result<Self> {
        let ports = |ports: &[Port]| {
            format!(
                "[{}]",
                ports
                    .iter()
                    .map(|port| format!("{}.{}", port.node, port.output))
                    .collect::<Vec<_>>()
                    .join(",")
            )
        };
        let mut facts = Vec::from(settings.map(|(name, value)| (format!("`{name}`"), value)));
        facts.push(("the outputs".into(), ports(outputs)));
        let (needed, mut readers) = (needed_nodes(nodes, outputs.iter().copied()), readers.iter());
        for (index, node) in nodes.iter().enumerate() {
            // Unused nodes count towards the random keys of the others.
            facts.push((format!("node {index}"), node.op.name.clone()));
            if !needed[index] {
                continue;
            }
            let mut add = |what: &str, value: String| {
                facts.push((format!("node {index} ({}): {what}", node.op.name), value))
            };
            if !node.inputs.is_empty() {
                add("the inputs", ports(&node.inputs));
            }
            if node.place == Some(Place::Gpu) {
                add("the device", "gpu".into());
            }
            node.arguments.iter().for_each(|(name, port)| {
                add(&format!("`{name}`"), format!("the output {}", ports(&[*port])))
            });
            let reader = matches!(node.op.body, Body::Reader(_)).then(|| readers.next()).flatten();
            // A data set may move, so its samples stand for the paths that lead to them.
            let is_path = |it: &ArgumentSchema| {
                reader.is_some() && (it.kind.starts_with("path") || it.name == "storage_options")
            };
            // A cache changes no result.
            let is_of_cache = |it: &ArgumentSchema| {
                node.op.body.facts().has_cache && it.name.starts_with("cache_")
            };
            let constants = node.op.constants_where(|it| !is_path(it) && !is_of_cache(it));
            constants
                .unwrap_or_default()
                .iter()
                .for_each(|(name, value)| add(&format!("`{name}`"), value.to_string()));
            if let Some(reader) = reader {
                if let Some(bytes) = reader.sampler.window_bytes() {
                    add("`shuffle_window`", (bytes as f64 / f64::from(1 << 20)).to_string());
                }
                add("the number of samples", reader.dataset.sample_count().to_string());
                add(
                    "the hash of the samples' names and labels",
                    catch_panic(|| Ok(fingerprint(&*reader.dataset)))?,
                );
            }
        }
        Ok(Self(facts.into_iter().map(|(name, value)| (name, shortened(value))).collect()))
    }

    /// The value of the first fact about a setting or an argument.
    pub fn value_of(&self, argument: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| is_about(name, argument)).map(|(_, value)| &**value)
    }

    /// The settings and arguments that are `free` may differ.
    pub fn check_same(&self, saved: &Self, free: &[&str]) -> Result<()> {
        let mut names: Vec<&String> = self
            .0
            .keys()
            .chain(saved.0.keys())
            .filter(|&name| self.0.get(name) != saved.0.get(name))
            .filter(|name| !free.iter().any(|argument| is_about(name, argument)))
            .collect();
        names.sort();
        names.dedup();
        if names.is_empty() {
            return Ok(());
        }
        let mut message = "the checkpoint is one of another pipeline:".to_owned();
        for name in names.iter().take(DIFFERENCES_SHOWN) {
            let [then, now] = [saved, self]
                .map(|identity| identity.0.get(*name).map_or("not given", String::as_str));
            message += &format!("\n  {name} was {then}, and is {now}");
        }
        if names.len() > DIFFERENCES_SHOWN {
            message += &format!("\n  and {} more", names.len() - DIFFERENCES_SHOWN);
        }
        Err(Error::new(ErrorKind::Checkpoint, message))
    }
}

fn is_about(fact: &str, argument: &str) -> bool {
    fact.ends_with(&format!("`{argument}`"))
}
