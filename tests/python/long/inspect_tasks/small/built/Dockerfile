FROM cordon/base
RUN echo made >/word
