//! A BERT encoder.
//!
//! candle's encoder comes only together with all of candle's other models, which take minutes to compile. This encoder
//! also reads the word embeddings from the file on demand. In a multilingual model they are four fifths of the weights,
//! and one text needs only a few rows of them.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use candle_core::{D, DType, Device, Error, Module, Result, Tensor, bail};
use candle_nn::{LayerNorm, Linear};
use serde::Deserialize;
use serde_json::Value;

const WORDS: &str = "embeddings.word_embeddings.weight";
const MAX_HEADER_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub(super) struct Config {
    model_type: String,
    hidden_act: String,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

pub(super) struct Bert {
    weights: Weights,
    /// The position embeddings, with the token type embedding of the first sentence already added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
    pub max_tokens: usize,
}

struct Layer {
    attention: [Linear; 3],
    attended: (Linear, LayerNorm),
    widen: Linear,
    narrow: (Linear, LayerNorm),
}

/// A safetensors file.
struct Weights {
    file: File,
    data_at: u64,
    tensors: HashMap<String, Stored>,
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

impl Weights {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let mut header = vec![0; u64::from_le_bytes(length).min(MAX_HEADER_BYTES) as usize];
        file.read_exact_at(&mut header, 8)?;
        let listed: HashMap<String, Value> = serde_json::from_slice(&header).map_err(Error::wrap)?;
        let tensors = listed.into_iter().filter_map(|(name, stored)| {
            Some((name.trim_start_matches("bert.").to_owned(), serde_json::from_value::<Stored>(stored).ok()?))
        });
        let tensors = HashMap::<_, _>::from_iter(tensors);
        let data_at = 8 + header.len() as u64;
        let data_bytes = file.metadata()?.len().saturating_sub(data_at);
        if tensors.values().any(|Stored { data_offsets: (start, end), .. }| start > end || *end > data_bytes) {
            bail!("its weights are cut short");
        }
        Ok(Self { file, data_at, tensors })
    }

    /// Reads a whole tensor, or one row of the tensor.
    fn read(&self, name: &str, row: Option<u32>) -> Result<Tensor> {
        let Some(Stored { dtype, shape, data_offsets: (start, end) }) = self.tensors.get(name) else {
            bail!("it has no {name}")
        };
        let dtype: DType = dtype.to_lowercase().parse().map_err(Error::wrap)?;
        let (rows, shape) = match (row, &shape[..]) {
            (Some(row), [rows, rest @ ..]) if (row as usize) < *rows => (*rows, rest),
            (Some(_), _) => bail!("its tokenizer has more words than its weights"),
            (None, shape) => (1, shape),
        };
        let mut bytes = vec![0; (end - start) as usize / rows];
        let at = self.data_at + start + u64::from(row.unwrap_or(0)) * bytes.len() as u64;
        self.file.read_exact_at(&mut bytes, at)?;
        Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu)?.to_dtype(DType::F32)
    }

    fn pair(&self, name: &str) -> Result<(Tensor, Tensor)> {
        Ok((self.read(&format!("{name}.weight"), None)?, self.read(&format!("{name}.bias"), None)?))
    }
}

impl Bert {
    pub fn load(config: &Config, path: &Path) -> Result<Self> {
        if config.model_type != "bert" || config.hidden_act != "gelu" {
            bail!("it is a {} with {}, and not a bert with gelu", config.model_type, config.hidden_act);
        }
        let weights = Weights::open(path)?;
        let norm = |name: &str| {
            weights.pair(&format!("{name}.LayerNorm")).map(|(w, b)| LayerNorm::new(w, b, config.layer_norm_eps))
        };
        let layers = (0..config.num_hidden_layers).map(|number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            // The weights are stored column by column, because matrix multiplication reads that layout fastest.
            let linear = |part: &str| {
                weights.pair(&name(part)).and_then(|(w, b)| Ok(Linear::new(w.t()?.contiguous()?.t()?, Some(b))))
            };
            Ok(Layer {
                attention: [
                    linear("attention.self.query")?,
                    linear("attention.self.key")?,
                    linear("attention.self.value")?,
                ],
                attended: (linear("attention.output.dense")?, norm(&name("attention.output"))?),
                widen: linear("intermediate.dense")?,
                narrow: (linear("output.dense")?, norm(&name("output"))?),
            })
        });
        let first_sentence = weights.read("embeddings.token_type_embeddings.weight", Some(0))?;
        let positions = weights.read("embeddings.position_embeddings.weight", None)?.broadcast_add(&first_sentence)?;
        let layers = layers.collect::<Result<_>>()?;
        let norm = norm("embeddings")?;
        let max_tokens = positions.dim(0)?;
        Ok(Self { weights, positions, norm, layers, heads: config.num_attention_heads, max_tokens })
    }

    /// Returns the hidden state of each token of each text. All texts must have the same number of tokens.
    pub fn forward(&self, texts: &[&[u32]]) -> Result<Tensor> {
        let words = texts
            .concat()
            .into_iter()
            .map(|token| self.weights.read(WORDS, Some(token)))
            .collect::<Result<Vec<_>>>()?;
        let count = texts.len();
        let length = words.len() / texts.len().max(1);
        let words = Tensor::stack(&words, 0)?.reshape((count, length, ()))?;
        let mut states = self.norm.forward(&words.broadcast_add(&self.positions.narrow(0, 0, length)?)?)?;
        for Layer { attention, attended, widen, narrow } in &self.layers {
            let by_head = |linear: &Linear| {
                linear.forward(&states)?.reshape((count, length, self.heads, ()))?.transpose(1, 2)?.contiguous()
            };
            let query = by_head(&attention[0])?;
            let key = by_head(&attention[1])?;
            let value = by_head(&attention[2])?;
            let scores = (query.matmul(&key.t()?)? / (query.dim(D::Minus1)? as f64).sqrt())?;
            let context = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&value)?.transpose(1, 2)?.reshape((
                count,
                length,
                (),
            ))?;
            states = attended.1.forward(&(attended.0.forward(&context)? + &states)?)?;
            states = narrow.1.forward(&(narrow.0.forward(&widen.forward(&states)?.gelu_erf()?)? + &states)?)?;
        }
        Ok(states)
    }
}
