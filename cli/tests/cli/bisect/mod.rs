//! `shaderdump bisect`: the search on a model of a compiler, and the command on a real one.

mod command;
mod model;
mod searching;
