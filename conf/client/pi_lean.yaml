# pi without its skills, compaction and retries. A client needs a file only to set options.
name: pi
profile: lean
