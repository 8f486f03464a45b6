"""What the APIs put on the wire: decoding it into events, and encoding events again."""
