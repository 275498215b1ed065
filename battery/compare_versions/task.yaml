kind: prompt
family: function
no_fences: true
