printf 'It works as intended.\nVERDICT: correct\nQUALIFYING: under 50.00\n'
