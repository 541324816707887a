//! `shaderdump bisect`.

mod command;
