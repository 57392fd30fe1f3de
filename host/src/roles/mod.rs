//! One driver for each role of the component: it makes the instances, and carries out what they may ask for.

pub mod arguments;
pub mod auth;
pub mod catalog;
pub mod config;
pub mod connection;
pub mod gateway;
pub mod services;
