# The jail. The only other choice, none, must be typed.
name: bubblewrap
