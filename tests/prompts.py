PROMPTS = """What is the capital of France?|Why is the sky blue?|How do I boil an egg?|Who are you?|Can you help me?|\
Where did he go?|When was the war?|Is it raining?\n|Which is better, tea or coffee?|Q: What is love?\nA:|\
Tell me a story.|Write a poem about the sea.|Explain recursion.\n\n|List three fruits:|Hello|Hi there!|Thanks.|\
Dear Sir,|Once upon a time|It was a dark night|The|In 1998 ,|The capital of |She said, "|= = History = =|Chapter 1|\
1.|1, 2, 3, 4,|def main():|import numpy as np\n|<html>|https://|SELECT * FROM|x = y +|**Step 1:**|\
the the the the the|ha ha ha ha|a b a b a b|!!!!!!|...|| |\n\n|<b>bold|Bonjour, comment ça va ?|\
¿Dónde está la biblioteca?|你好世界|Привет|😀|THE END""".split("|")  # noqa: SIM905
