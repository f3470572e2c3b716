//! The runtime of rvrun.
//!
//! [`engine`] translates and runs guest code, [`linux`] is the process around it, and [`debug`]
//! shows what the engine does.

pub mod debug;
pub mod engine;
pub mod linux;

/// Locks a mutex. A panic ends the process, so nobody sees what a poisoned one holds.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
