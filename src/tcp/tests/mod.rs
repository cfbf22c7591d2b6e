mod health;
mod kit;
mod reassembly;
