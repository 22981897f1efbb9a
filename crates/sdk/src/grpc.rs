//! Unary gRPC, straight over HTTP/2: a whole gRPC stack would double the first build of every program.

use std::cell::OnceCell;
use std::error::Error;
use std::io;
use std::net::Ipv4Addr;

use bytes::{BufMut, Bytes};
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};
use prost::Message;
use tokio::net::{TcpListener, TcpStream};

use crate::context::{CallError, Engine, Work, context};
use crate::wire;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// A message is preceded by a flag for compression and four bytes of length.
const PREFIX: usize = 5;
const WINDOW: u32 = 1 << 24;
const CONTENT_TYPE: (&str, &str) = ("content-type", "application/grpc");

pub(crate) struct Grpc {
    monitor: Channel,
    engine: Channel,
    callback_address: OnceCell<String>,
}

struct Channel {
    address: String,
    sender: SendRequest<Bytes>,
}

impl Grpc {
    pub async fn connect(monitor: &str, engine: &str) -> Result<Self, String> {
        let open = async |address| {
            Channel::open(address)
                .await
                .map_err(|error| format!("cannot reach the engine at {address}: {error}"))
        };
        Ok(Self {
            monitor: open(monitor).await?,
            engine: open(engine).await?,
            callback_address: OnceCell::new(),
        })
    }
}

impl Engine for Grpc {
    fn call(&'static self, method: &'static str, request: Vec<u8>) -> Work<Result<Vec<u8>, CallError>> {
        let channel = if method == wire::LOG { &self.engine } else { &self.monitor };
        Box::pin(async move {
            channel
                .call(method, request)
                .await
                .unwrap_or_else(|error| Err(CallError::Broken(error.to_string())))
        })
    }

    fn callback_address(&'static self) -> io::Result<String> {
        if let Some(address) = self.callback_address.get() {
            return Ok(address.clone());
        }
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?.to_string();
        context().local.spawn_local(serve_callbacks(TcpListener::from_std(listener)?));
        Ok(self.callback_address.get_or_init(|| address).clone())
    }
}

impl Channel {
    async fn open(address: &str) -> Fallible<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let mut builder = h2::client::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (sender, connection) = builder.handshake(socket).await?;
        tokio::spawn(connection);
        Ok(Self { address: address.to_owned(), sender })
    }

    async fn call(&self, method: &str, message: Vec<u8>) -> Fallible<Result<Vec<u8>, CallError>> {
        let request = Request::post(format!("http://{}/pulumirpc.{method}", self.address))
            .header(CONTENT_TYPE.0, CONTENT_TYPE.1)
            .header("te", "trailers")
            .body(())?;
        let (response, mut upload) = self.sender.clone().ready().await?.send_request(request, false)?;
        upload.send_data(frame(&message)?, true)?;
        let (head, mut body) = response.await?.into_parts();
        let reply = read_message(&mut body).await?;
        // A refusal may come as headers alone.
        let status = body.trailers().await?.unwrap_or(head.headers);
        if status.get("grpc-status").ok_or("the answer has no status")? == "0" {
            return Ok(Ok(reply));
        }
        let message = status.get("grpc-message").map(|text| unescape(text.as_bytes()));
        Ok(Err(CallError::Refused(message.unwrap_or_default())))
    }
}

fn frame(message: &[u8]) -> Fallible<Bytes> {
    let mut framed = Vec::with_capacity(PREFIX + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len().try_into()?);
    framed.put_slice(message);
    Ok(framed.into())
}

async fn read_message(body: &mut RecvStream) -> Fallible<Vec<u8>> {
    let mut framed = Vec::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        framed.extend_from_slice(&chunk);
    }
    Ok(framed.split_off(PREFIX.min(framed.len())))
}

/// Undoes the `%XX` escapes of a status message.
fn unescape(text: &[u8]) -> String {
    let mut pieces = text.split(|&byte| byte == b'%');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(2));
        bytes.push(u8::from_str_radix(&String::from_utf8_lossy(digits), 16).unwrap_or(b'?'));
        bytes.extend_from_slice(rest);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A connection or a request that breaks is the engine's to report: it is the caller.
async fn serve_callbacks(listener: TcpListener) {
    while let Ok((socket, _)) = listener.accept().await {
        context().local.spawn_local(serve_connection(socket));
    }
}

async fn serve_connection(socket: TcpStream) -> Fallible<()> {
    socket.set_nodelay(true)?;
    let mut connection = h2::server::handshake(socket).await?;
    while let Some((request, respond)) = connection.accept().await.transpose()? {
        context().local.spawn_local(answer(request.into_body(), respond));
    }
    Ok(())
}

async fn answer(mut body: RecvStream, mut respond: SendResponse<Bytes>) -> Fallible<()> {
    let call = wire::CallbackRequest::decode(&*read_message(&mut body).await?)?;
    let outcome = context().run_callback(&call.token, call.request).await;
    let mut stream =
        respond.send_response(Response::builder().header(CONTENT_TYPE.0, CONTENT_TYPE.1).body(())?, false)?;
    let mut status = HeaderMap::new();
    status.insert("grpc-status", HeaderValue::from(if outcome.is_ok() { 0 } else { 2 }));
    if let Ok(response) = outcome {
        stream.send_data(frame(&wire::CallbackResponse { response }.encode_to_vec())?, false)?;
    } else {
        status.insert("grpc-message", HeaderValue::from_static("the program failed"));
    }
    Ok(stream.send_trailers(status)?)
}
