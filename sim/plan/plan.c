typedef int wt_placeholder;
