//! Tests of the binary that need nothing else.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod calls;
mod chat;
mod chat_live;
mod cluster_faults;
mod confinement;
mod determinism;
mod diagnostics;
mod distributions;
mod examples;
mod field_cases;
mod first_steps;
mod hotspots;
mod http;
mod import;
mod input_files;
mod kafka;
mod libraries;
mod live_calls;
mod manual;
mod monitoring;
mod net_tools;
mod observing;
mod outputs;
mod play;
mod portal;
mod queueing;
mod replay;
mod schemas;
mod score;
mod service;
mod sharing;
mod simulation;
mod steering;
mod stopping;
mod storage;
mod timing;
mod training;
mod truth;
mod warehouse;
mod ycsb;
