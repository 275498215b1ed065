# A plugin needs no file. Write one to name a set of options, such as the url of another machine.
name: ollama
