//! Conversions between the engine's types and the protocol's messages.

pub mod options;
pub mod socket;
pub mod source;
pub mod value;

use std::collections::BTreeMap;
use std::str::FromStr;

use hyper_util::rt::TokioIo;
use plumb_core::{CollectMap, Diagnostic, Urn};
use plumb_engine::monitor::RunInfo;
use plumb_proto as pb;
use tokio::io::DuplexStream;
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};

use crate::codes;

/// Large enough that a big message does not wait for the reader frame by frame.
pub const WINDOW: u32 = 16 << 20;

/// A connection to `host:port`, which is made when it is first used.
pub fn channel(address: &str) -> Result<Channel, Diagnostic> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"))
        .map_err(|_| invalid(format!("`{address}` is not a host and port")))?;
    let endpoint = endpoint
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        // The whole state of a partly created resource travels in a trailer.
        .http2_max_header_list_size(pb::MAX_MESSAGE as u32);
    let address = address.to_owned();
    Ok(endpoint.connect_with_connector_lazy(tower::service_fn(move |_| connect(address.clone()))))
}

async fn connect(address: String) -> std::io::Result<TokioIo<DuplexStream>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    Ok(TokioIo::new(socket::batched(socket)))
}

pub fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(codes::INVALID_REQUEST, message)
}

/// The protocol writes an absent value as the empty string.
pub fn present(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn parse_optional<T: FromStr<Err = Diagnostic>>(text: &str) -> Result<Option<T>, Diagnostic> {
    (!text.is_empty()).then(|| text.parse()).transpose()
}

pub fn optional_text(value: Option<&impl ToString>) -> String {
    value.map(ToString::to_string).unwrap_or_default()
}

/// A resource that failed or was skipped can have an empty URN, which is left out.
pub fn parse_urns(texts: &[String]) -> Result<Vec<Urn>, Diagnostic> {
    texts.iter().filter(|text| !text.is_empty()).map(|text| text.parse()).collect()
}

pub fn urn_texts(urns: &[Urn]) -> Vec<String> {
    urns.iter().map(|urn| urn.as_str().to_owned()).collect()
}

pub fn parse_dependencies(
    wire: BTreeMap<String, pb::Urns>,
) -> Result<BTreeMap<String, Vec<Urn>>, Diagnostic> {
    wire.into_iter().map(|(key, list)| Ok((key, parse_urns(&list.urns)?))).collect_map()
}

pub fn encode_dependencies<'a>(
    dependencies: impl IntoIterator<Item = (&'a String, &'a Vec<Urn>)>,
) -> BTreeMap<String, pb::Urns> {
    dependencies
        .into_iter()
        .map(|(key, urns)| (key.clone(), pb::Urns { urns: urn_texts(urns) }))
        .collect_map()
}

pub fn config(info: &RunInfo) -> BTreeMap<String, String> {
    info.config.iter().map(|(key, value)| (key.clone(), value.text.clone())).collect_map()
}

pub fn secret_keys(info: &RunInfo) -> Vec<String> {
    info.config.iter().filter(|(_, value)| value.secret).map(|(key, _)| key.clone()).collect()
}

/// SDKs size thread pools at a multiple of this, in 32 bits.
pub fn parallel(info: &RunInfo) -> i32 {
    info.parallel.clamp(1, 1 << 20) as i32
}
