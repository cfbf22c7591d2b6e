//! The state of a conversation, and of clients across conversations.
