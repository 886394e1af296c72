//! An HTTP server on the loopback that keeps each request, and answers as a test says.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, Uri};

#[derive(Clone)]
pub struct Request {
    pub peer: SocketAddr,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Web {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _running: tokio::sync::oneshot::Sender<()>,
}

impl Web {
    /// While `answer` blocks, the whole server stands still.
    pub fn start(answer: impl Fn(&Request) -> (u16, String) + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let ((running, dropped), requests) =
            (tokio::sync::oneshot::channel(), Arc::<Mutex<Vec<_>>>::default());
        let (url, answer, kept) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::new(answer),
            requests.clone(),
        );
        let handle = move |ConnectInfo(peer), uri: Uri, headers, body| async move {
            let request = Request { peer, path: uri.path().into(), headers, body };
            let (status, text) = answer(&request);
            kept.lock().unwrap().push(request);
            (StatusCode::from_u16(status).unwrap(), text)
        };
        let service = axum::Router::new()
            .fallback(handle)
            .into_make_service_with_connect_info::<SocketAddr>();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
                async {
                    tokio::spawn(
                        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), service)
                            .into_future(),
                    );
                    dropped.await.ok()
                },
            )
        });
        Self { url, requests, _running: running }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Request {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}
