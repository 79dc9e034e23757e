"""Every reach into private names of Faust and aiokafka, which are pinned for it."""
