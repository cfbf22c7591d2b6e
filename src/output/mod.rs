//! Text, JSON, CSV and HTML.
