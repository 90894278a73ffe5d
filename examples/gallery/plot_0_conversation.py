"""
Split a conversation
====================

Two people take turns, and sometimes talk at once. Given only their number, the separator finds the
voices, who talks when, and a track for each.
"""

from IPython.display import Audio

from sknmfsep import ConversationSeparator
from sknmfsep.datasets import load_demo_speech, make_conversation
from sknmfsep.plotting import TimelineDisplay

clips, labels = load_demo_speech(return_X_y=True)
recording, _, _ = make_conversation(clips[:10], labels[:10], random_state=0)

separator = ConversationSeparator(n_speakers=2, random_state=0).fit([recording])
first, second = separator.transform([recording])[0]
_ = TimelineDisplay.from_estimator(separator, recording)

# %%
# The recording:
Audio(recording, rate=16000)

# %%
# The first speaker:
Audio(first, rate=16000)

# %%
# The second:
Audio(second, rate=16000)
