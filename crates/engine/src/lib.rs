//! Moves bytes: matching, routes, requests, schedules, progress and settings.
