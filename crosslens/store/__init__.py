"""Where records are kept. Stores differ only in storage."""
