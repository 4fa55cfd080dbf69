mod annotations;
mod changes;
mod checkouts;
mod logs;
mod matching;
mod repository;
